// usage: unload PLUGIN
// Loads and unloads client.cc as a plugin, with threads in every stage of their lives.
#include <dlfcn.h>
#include <malloc.h>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <latch>
#include <new>
#include <string>
#include <thread>

namespace {

const char* plugin_path = nullptr;

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "unload: expected that %s\n", what);
  std::_Exit(1);
}

class Plugin {
 public:
  Plugin() { require(handle_ != nullptr, "the plugin loads"); }
  void compute() const { require(products_are_right_(), "the products are right"); }
  void close() const { dlclose(handle_); }

 private:
  void* handle_ = dlopen(plugin_path, RTLD_NOW);
  bool (*products_are_right_)() = reinterpret_cast<bool (*)()>(dlsym(handle_,
                                                                     "products_are_right"));
};

std::size_t heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

// Generated code is executable and belongs to no file.
std::size_t generated_bytes() {
  std::size_t bytes = 0;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const bool has_name = line.find_first_of("/[") != std::string::npos;
    if (has_name || !line.contains(" r-xp ")) continue;
    const std::string end = line.substr(line.find('-') + 1);
    bytes += std::stoull(end, nullptr, 16) - std::stoull(line, nullptr, 16);
  }
  return bytes;
}

// `round` must leave nothing behind. The first rounds fill the caches of malloc and of the loader.
void expect_no_leak(void (*round)()) {
  for (int i = 0; i < 10; ++i) round();
  const std::size_t before = heap_bytes();
  for (int i = 0; i < 50; ++i) round();
  require(dlopen(plugin_path, RTLD_NOW | RTLD_NOLOAD) == nullptr, "the plugin is unloaded");
  require(generated_bytes() == 0, "no generated code is left");
  require(heap_bytes() < before + 4096, "the heap has not grown");
}

void main_thread_computes() {
  const Plugin plugin;
  plugin.compute();
  plugin.close();
}

void another_thread_closes() {
  const Plugin plugin;
  plugin.compute();
  std::thread([&] { plugin.close(); }).join();
}

void worker_has_ended() {
  const Plugin plugin;
  std::thread([&] { plugin.compute(); }).join();
  plugin.close();
}

// Lets a thread be held while it frees its scratch, as a slow munmap or the scheduler would.
struct Pause {
  void hold() {
    reached.count_down();
    released.wait();
  }
  std::latch reached{1};
  std::latch released{1};
};
thread_local Pause* pause_in_delete = nullptr;

void close_while_paused(void (*after_computing)(Pause&)) {
  const Plugin plugin;
  Pause pause;
  std::thread worker([&] {
    plugin.compute();
    after_computing(pause);
  });
  pause.reached.wait();
  plugin.close();
  pause.released.count_down();
  worker.join();
  Plugin().close();  // The worker kept the plugin loaded, until this next dlclose.
}

void worker_lives_on() {
  close_while_paused([](Pause& pause) { pause.hold(); });
}

void worker_is_ending() {
  close_while_paused([](Pause& pause) { pause_in_delete = &pause; });
}

// Streams are flushed after all destructors have run. This one then waits for more products.
void exit_while_a_worker_computes() {
  static const Plugin plugin;
  static std::atomic<int> products = 0;
  plugin.compute();
  static const std::size_t code_bytes = generated_bytes();
  std::thread([] {
    while (true) {
      plugin.compute();
      ++products;
    }
  }).detach();

  cookie_io_functions_t functions{};
  functions.write = [](void*, const char*, std::size_t bytes) {
    require(generated_bytes() >= code_bytes, "exit leaves the code to threads that still run");
    const int wanted = products + 3;
    while (products < wanted) std::this_thread::yield();
    return static_cast<ssize_t>(bytes);
  };
  std::fputc('.', fopencookie(nullptr, "w", functions));
}

}  // namespace

void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  if (memory != nullptr && pause_in_delete != nullptr) pause_in_delete->hold();
  std::free(memory);
}

int main(int argc, char** argv) {
  require(argc == 2, "the one argument is a plugin");
  plugin_path = argv[1];
  for (const auto round : {main_thread_computes, another_thread_closes, worker_has_ended,
                           worker_lives_on, worker_is_ending}) {
    expect_no_leak(round);
  }
  exit_while_a_worker_computes();
}
