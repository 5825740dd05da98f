// `inlog_plugin_loader DIRECTORY PLUGIN close|keep-open` loads, uses and unloads the plugin three
// times. It forks after each time, since a fork would call any handler that the plugin left behind.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

int main(int /*count*/, char** words) {
  constexpr int kMeantExitCode = 42;
  for (int round = 0; round < 3; ++round) {
    void* const plugin = dlopen(words[2], RTLD_NOW | RTLD_LOCAL);
    if (plugin == nullptr) return std::puts(dlerror());
    const auto write =
        reinterpret_cast<void (*)(const char*, bool)>(dlsym(plugin, "WriteOneRecord"));
    write(words[1], std::string_view(words[3]) == "close");
    if (dlclose(plugin) != 0) return 1;

    if (fork() == 0) std::exit(kMeantExitCode);
    int status = 0;
    if (wait(&status) < 0 || WEXITSTATUS(status) != kMeantExitCode) return 2;
  }
  return kMeantExitCode;
}
