// What only Windows has. Wine can't forbid generated code, so these tests make VirtualProtect fail.
#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <gtest/gtest.h>
#include <windows.h>

#include "briskgemm/target.h"
#include "os/child.h"
#include "os/system.h"
#include "support/entry_points.h"

namespace {

DWORD error_for_code = 0;

BOOL WINAPI protect_unless_failing(void* pages, SIZE_T bytes, DWORD access, DWORD* earlier) {
  if (access == PAGE_EXECUTE_READ && error_for_code != 0) {
    SetLastError(error_for_code);
    return FALSE;
  }
  return VirtualProtectEx(GetCurrentProcess(), pages, bytes, access, earlier);
}

}  // namespace

// Calls of an imported function go through a pointer of this name.
extern "C" {
decltype(&VirtualProtect) __imp_VirtualProtect = protect_unless_failing;
}

namespace briskgemm::test {
namespace {

TEST(Windows, DynamicCodeIsProhibited) {
  if (!cpu_supports(Target::kAvx2)) GTEST_SKIP() << "this CPU runs no generated code";
  in_child([] {
    error_for_code = 1655;  // ERROR_DYNAMIC_CODE_BLOCKED.
    EXPECT_TRUE(all_are_right(every_entry_point()));
    EXPECT_EQ(active_path().target, Target::kPortable);
    EXPECT_STREQ(active_path().reason, "the host refuses executable memory");
  });
}

TEST(Windows, MappingCodeFailsForAWhile) {
  if (!cpu_supports(Target::kAvx2)) GTEST_SKIP() << "this CPU runs no generated code";
  in_child([] {
    error_for_code = ERROR_NO_SYSTEM_RESOURCES;
    EXPECT_TRUE(all_are_right(every_entry_point()));
    EXPECT_STREQ(active_path().reason, "the host can't map code at the moment");
    error_for_code = 0;
    EXPECT_TRUE(all_are_right(every_entry_point()));
    EXPECT_NE(active_path().target, Target::kPortable);
  });
}

TEST(Windows, TheSystemKnowsTheCaches) {
  const CacheSizes sizes = os::reported_cache_sizes();
  EXPECT_GE(sizes.l1_bytes, 16 << 10);
  EXPECT_LE(sizes.l1_bytes, 128 << 10);
  EXPECT_GT(sizes.l2_bytes, sizes.l1_bytes);
}

}  // namespace
}  // namespace briskgemm::test

#endif
