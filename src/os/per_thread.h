#pragma once

#include <type_traits>

#include "os/system.h"

namespace briskgemm {

// The calling thread's one object of type T, which starts as T{}. Outside ELF, a thread's first
// call may throw std::bad_alloc.
//
// Use this in place of thread_local. Outside ELF g++ only emulates that, in memory that may be
// freed before a thread's cleanup has run, and by code that may have been unloaded with a DLL.
template <class T>
T& per_thread() {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= __STDCPP_DEFAULT_NEW_ALIGNMENT__);
#ifdef __ELF__
  static thread_local constinit T object{};
  return object;
#else
  static constinit T original{};  // Not const, or two that look alike could share an address.
  return *static_cast<T*>(os::thread_copy(&original, sizeof original));
#endif
}

}  // namespace briskgemm
