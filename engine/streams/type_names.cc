#include "streams/type_names.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <new>
#include <string_view>

#include "absl/strings/ascii.h"

namespace inlog::streams::internal {
namespace {

bool IsInWord(char byte) { return absl::ascii_isalnum(static_cast<uint8_t>(byte)) || byte == '_'; }

// The position after the bracket that closes the first one at or after `from`.
size_t AfterBrackets(const std::string& name, size_t from, char open, char close) {
  for (int depth = 0; from < name.size(); ++from) {
    if (name[from] == open) ++depth;
    if (name[from] == close && --depth == 0) return from + 1;
  }
  return name.size();
}

// Replaces each `start`, and what follows it up to `end_of(its position)`.
template <typename EndOf>
void ReplaceFrom(std::string& name, std::string_view start, std::string_view with, EndOf end_of) {
  for (size_t at = name.find(start); at != std::string::npos; at = name.find(start, at)) {
    if (at > 0 && IsInWord(start.front()) && IsInWord(name[at - 1])) {
      ++at;
      continue;
    }
    name.replace(at, end_of(at) - at, with);
    at += with.size();
  }
}

void ReplaceWords(std::string& name, std::string_view words, std::string_view with) {
  for (size_t at = name.find(words); at != std::string::npos; at = name.find(words, at + 1)) {
    if ((at == 0 || !IsInWord(name[at - 1])) && !IsInWord(name[at + words.size()]))
      name.replace(at, words.size(), with);
  }
}

// Removes the function or the anonymous namespace that a type is in, with all scopes before it.
// Compilers name lambdas differently, and a function's name says nothing about the type.
void DropLocalScopes(std::string& name) {
  for (size_t at = name.find('('); at != std::string::npos; at = name.find('(', at)) {
    const size_t end = name.find("::", AfterBrackets(name, at, '(', ')'));
    if (end == std::string::npos) return;
    for (int depth = 0; at > 0; --at) {
      const char byte = name[at - 1];
      if (depth == 0 && (byte == '<' || byte == ' ')) break;
      depth += static_cast<int>(byte == '>') - static_cast<int>(byte == '<');
    }
    name.erase(at, end + 2 - at);
  }
}

}  // namespace

std::string StableName(std::string name) {
  const auto arguments = [&](size_t at) { return AfterBrackets(name, at, '<', '>'); };
  ReplaceFrom(name, "[abi:", "", [&](size_t at) { return AfterBrackets(name, at, '[', ']'); });
  ReplaceFrom(name, " >", ">", [](size_t at) { return at + 2; });
  DropLocalScopes(name);
  // Inline namespaces, which hold a library's version.
  for (const auto& [start, library] : {std::pair("std::__", "std::"),
                                       {"absl::lts_", "absl::"},
                                       {"absl::debian", "absl::"},
                                       {"nlohmann::json_abi", "nlohmann::"}}) {
    const size_t size = std::string_view(library).size();
    ReplaceFrom(name, start, library,
                [&](size_t at) { return std::min(name.find("::", at + size), name.size()) + 2; });
  }
  ReplaceFrom(name, "std::basic_string<char,", "std::string", arguments);
  ReplaceFrom(name, "nlohmann::basic_json<", "nlohmann::json", arguments);
  for (const char* usual :
       {", std::allocator<", ", std::less<", ", std::hash<", ", std::equal_to<"})
    ReplaceFrom(name, usual, "", arguments);
  // Platforms disagree on which of these int64_t is.
  ReplaceWords(name, "long long", "long");
  ReplaceWords(name, "unsigned long", "uint64_t");
  ReplaceWords(name, "long", "int64_t");
  ReplaceWords(name, "int64_t double", "long double");
  return name;
}

std::string StableName(const std::type_info& type) {
  int status = 0;
  const std::unique_ptr<char, void (*)(void*)> name(
      abi::__cxa_demangle(type.name(), nullptr, nullptr, &status), std::free);
  if (status == -1) throw std::bad_alloc();
  return StableName(name != nullptr ? name.get() : type.name());
}

}  // namespace inlog::streams::internal
