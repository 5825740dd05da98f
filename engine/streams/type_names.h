#pragma once

#include <string>
#include <typeinfo>

namespace inlog::streams::internal {

// The type's name as a person would write it. It leaves out what differs between compilers and
// between versions of libraries, because the name is stored and compared with a later program's.
std::string StableName(const std::type_info& type);
// The same, for a name as a compiler's demangler gives it.
std::string StableName(std::string name);

}  // namespace inlog::streams::internal
