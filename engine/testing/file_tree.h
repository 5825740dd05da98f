// Directories whose entries, like a file's bytes, are cached until they are synced.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "testing/file_image.h"

namespace inlog::internal {

struct Node;

class DirectoryImage {
 public:
  using Entries = std::map<std::string, std::shared_ptr<Node>, std::less<>>;

  const Entries& cached() const { return cached_; }
  std::shared_ptr<Node> Find(std::string_view name) const;

  // Takes the entry `removed` away and makes `added` name `node`, atomically. Either may be empty.
  struct Change {
    std::string removed{};
    std::string added{};
    std::shared_ptr<Node> node{};
    bool survives = false;  // Whatever a power cut does.
  };
  void Apply(Change change);

  uint64_t BeginSync() const { return settled_ + changes_.size(); }
  // If it failed, the changes stay unsynced.
  void EndSync(uint64_t begun, bool failed);
  // Each change is done or not, but none overtakes an earlier one to the same name. Returns whether
  // one was lost.
  bool PowerCut(Survival survival);

 private:
  Entries cached_;
  Entries durable_;
  std::deque<Change> changes_;
  uint64_t settled_ = 0;
};

struct Node {
  static std::shared_ptr<Node> NewFile();
  static std::shared_ptr<Node> NewDirectory();

  // Null if it is the other kind.
  FileImage* file() { return std::get_if<FileImage>(&image); }
  DirectoryImage* directory() { return std::get_if<DirectoryImage>(&image); }

  std::variant<FileImage, DirectoryImage> image;
  // Of a directory: the disk's generation in which it was locked, while the lock lives.
  std::weak_ptr<const uint64_t> lock;
  // Of a file that a process has written to.
  std::optional<int64_t> modified_ms{};
};

// The names along `path`, with "." and ".." resolved.
std::vector<std::string_view> SplitPath(std::string_view path);
// Absolute, with single slashes and none at the end.
std::string NormalPath(std::string_view path);
// Whether `path` is `top` or lies below it. Both are normal.
bool IsUnder(std::string_view path, std::string_view top);

// Null if there is no such file or directory.
std::shared_ptr<Node> FindNode(const std::shared_ptr<Node>& root, std::string_view path);
// Visits `node` and then, in order of name, all that is below it after the visit.
void VisitTree(Node& node, const std::string& path,
               const std::function<void(const std::string& path, Node& node)>& visit);

}  // namespace inlog::internal
