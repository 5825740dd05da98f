#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace inlog::test {

// A new, empty directory under $TMPDIR, removed with its contents on destruction.
class TempDirectory {
 public:
  TempDirectory();
  ~TempDirectory();
  TempDirectory(const TempDirectory&) = delete;
  TempDirectory& operator=(const TempDirectory&) = delete;

  const std::string& path() const { return path_; }

  // The path of `name` inside the directory. Creates nothing.
  std::string operator/(std::string_view name) const { return std::filesystem::path(path_) / name; }

 private:
  std::string path_;
};

}  // namespace inlog::test
