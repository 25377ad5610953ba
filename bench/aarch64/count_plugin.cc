// A plugin for qemu-aarch64. Whenever the program calls getppid(), it prints how many instructions
// have run since the last such call. The program must have one thread.
#include <cinttypes>
#include <cstddef>
#include <cstdio>

// Version 1 of qemu's interface, whose header Debian doesn't ship.
extern "C" {
using Plugin = std::uint64_t;
using OnTranslation = void (*)(Plugin, void* block);
using OnExecution = void (*)(unsigned cpu, void* data);
using OnSystemCall = void (*)(Plugin, unsigned cpu, std::int64_t number, std::uint64_t,
                              std::uint64_t, std::uint64_t, std::uint64_t, std::uint64_t,
                              std::uint64_t, std::uint64_t, std::uint64_t);

void qemu_plugin_register_vcpu_tb_trans_cb(Plugin, OnTranslation);
void qemu_plugin_register_vcpu_tb_exec_cb(void* block, OnExecution, int flags, void* data);
void qemu_plugin_register_vcpu_syscall_cb(Plugin, OnSystemCall);
std::size_t qemu_plugin_tb_n_insns(const void* block);

int qemu_plugin_version = 1;
}

namespace {

constexpr std::int64_t kGetppid = 173;  // On AArch64.

std::uint64_t instructions = 0;

void count_block(unsigned /*cpu*/, void* size) {
  instructions += reinterpret_cast<std::uintptr_t>(size);
}

void watch_block(Plugin /*plugin*/, void* block) {
  qemu_plugin_register_vcpu_tb_exec_cb(block, count_block, 0,
                                       reinterpret_cast<void*>(qemu_plugin_tb_n_insns(block)));
}

}  // namespace

extern "C" int qemu_plugin_install(Plugin plugin, const void* /*info*/, int /*argc*/,
                                   char** /*argv*/) {
  qemu_plugin_register_vcpu_tb_trans_cb(plugin, watch_block);
  qemu_plugin_register_vcpu_syscall_cb(plugin, [](Plugin, unsigned, std::int64_t number, auto...) {
    if (number != kGetppid) return;
    std::fprintf(stderr, "%" PRIu64 "\n", instructions);
    instructions = 0;
  });
  return 0;
}
