#include <cstdio>

#include "os/cache_sizes.h"

int main() {
  const briskgemm::CacheSizes sizes = briskgemm::cache_sizes();
  std::printf("%d %d\n", sizes.l1_bytes, sizes.l2_bytes);
}
