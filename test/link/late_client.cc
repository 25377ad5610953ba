// Joins client.cc in a DLL, and if asked, computes once more while that is being unloaded.
#include <cstdlib>

extern "C" bool products_are_right();

namespace {

struct LateClient {
  ~LateClient() {
    if (computes && !products_are_right()) std::_Exit(1);
  }
  bool computes = false;
} late_client;

}  // namespace

extern "C" void compute_when_destroyed() { late_client.computes = true; }
