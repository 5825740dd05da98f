#include "testing/file_tree.h"

#include <algorithm>
#include <set>

#include "env/files.h"

namespace inlog::internal {
namespace {

void ApplyTo(DirectoryImage::Entries& entries, const DirectoryImage::Change& change) {
  entries.erase(change.removed);
  if (change.node != nullptr) entries[change.added] = change.node;
}

}  // namespace

std::shared_ptr<Node> DirectoryImage::Find(std::string_view name) const {
  const auto found = cached_.find(name);
  return found == cached_.end() ? nullptr : found->second;
}

void DirectoryImage::Apply(Change change) {
  ApplyTo(cached_, change);
  changes_.push_back(std::move(change));
}

void DirectoryImage::EndSync(uint64_t begun, bool failed) {
  if (failed) return;
  for (; settled_ < begun; ++settled_, changes_.pop_front()) ApplyTo(durable_, changes_.front());
}

bool DirectoryImage::PowerCut(Survival survival) {
  std::set<std::string_view> behind;  // Names with a change that was lost.
  for (const Change& change : changes_) {
    const bool blocked = behind.contains(change.removed) || behind.contains(change.added);
    if (change.survives || (!blocked && survival.Draw(1) == 1)) {
      ApplyTo(durable_, change);
      continue;
    }
    if (!change.removed.empty()) behind.insert(change.removed);
    if (!change.added.empty()) behind.insert(change.added);
  }
  const bool lost_one = !behind.empty();
  cached_ = durable_;
  settled_ += changes_.size();
  changes_.clear();
  return lost_one;
}

std::shared_ptr<Node> Node::NewFile() { return std::make_shared<Node>(); }

std::shared_ptr<Node> Node::NewDirectory() {
  auto node = std::make_shared<Node>();
  node->image.emplace<DirectoryImage>();
  return node;
}

std::vector<std::string_view> SplitPath(std::string_view path) {
  std::vector<std::string_view> names;
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(name.size() + 1, path.size()));
    if (name == "..") {
      if (!names.empty()) names.pop_back();
    } else if (!name.empty() && name != ".") {
      names.push_back(name);
    }
  }
  return names;
}

std::string NormalPath(std::string_view path) {
  std::string normal;
  for (const std::string_view name : SplitPath(path)) normal.append("/").append(name);
  return normal.empty() ? "/" : normal;
}

bool IsUnder(std::string_view path, std::string_view top) {
  return path.starts_with(top) &&
         (top == "/" || path.size() == top.size() || path[top.size()] == '/');
}

std::shared_ptr<Node> FindNode(const std::shared_ptr<Node>& root, std::string_view path) {
  std::shared_ptr<Node> node = root;
  for (const std::string_view name : SplitPath(path)) {
    if (node == nullptr || node->directory() == nullptr) return nullptr;
    node = node->directory()->Find(name);
  }
  return node;
}

void VisitTree(Node& node, const std::string& path,
               const std::function<void(const std::string& path, Node& node)>& visit) {
  visit(path, node);
  if (node.directory() == nullptr) return;
  for (const auto& [name, child] : node.directory()->cached()) {
    VisitTree(*child, JoinPath(path, name), visit);
  }
}

}  // namespace inlog::internal
