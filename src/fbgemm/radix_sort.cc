#include "base/check.h"
#include "base/overlap.h"
#include "fbgemm/RadixSort.h"

namespace briskgemm::detail {

void check_sort_buffers(const std::array<SortBuffer, 4>& buffers, i64 count) {
  constexpr const char* kWhere = "radix_sort_parallel";
  constexpr std::array kNames = {"inp_key_buf", "inp_value_buf", "tmp_key_buf", "tmp_value_buf"};
  check_at_least(kWhere, "elements_count", count, 0);
  if (count == 0) return;
  const auto bytes = [&](std::size_t i) {
    return static_cast<i64>(count * buffers[i].element_bytes);
  };
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    check_not_null(kWhere, kNames[i], buffers[i].data);
    for (std::size_t j = 0; j < i; ++j) {
      if (overlap(buffers[i].data, bytes(i), buffers[j].data, bytes(j))) {
        fail(kWhere, ": ", kNames[i], " overlaps ", kNames[j]);
      }
    }
  }
}

}  // namespace briskgemm::detail
