#include "cli/shell/statement.h"

#include <algorithm>
#include <utility>

#include "cli/errors.h"

namespace inlog::cli {
namespace {

constexpr std::string_view kBlanks = " \t";

void SkipBlanks(std::string_view& line) {
  line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
}

absl::StatusOr<std::string> TakeWord(std::string_view& line) {
  std::string word;
  char quote = 0;
  for (; !line.empty(); line.remove_prefix(1)) {
    const char character = line.front();
    if (quote == 0 && std::string_view(" \t<>").find(character) != std::string_view::npos) break;
    const bool escapes = character == '\\' && line.size() > 1 &&
                         (quote == 0 || (quote == '"' && (line[1] == '"' || line[1] == '\\')));
    if (escapes) {
      line.remove_prefix(1);
      word += line.front();
    } else if (quote == 0 && (character == '"' || character == '\'')) {
      quote = character;
    } else if (quote != 0 && character == quote) {
      quote = 0;
    } else {
      word += character;
    }
  }
  if (quote != 0) return Invalid("a %c is not closed", quote);
  return word;
}

}  // namespace

absl::StatusOr<Statement> ParseStatement(std::string_view line) {
  Statement statement;
  for (SkipBlanks(line); !line.empty() && line.front() != '#'; SkipBlanks(line)) {
    if (line.front() != '<' && line.front() != '>') {
      INLOG_ASSIGN_OR_RETURN(statement.words.emplace_back(), TakeWord(line));
      continue;
    }
    const std::string_view sign = line.substr(0, line.starts_with("<<") ? 2 : 1);
    line.remove_prefix(sign.size());
    SkipBlanks(line);
    std::optional<std::string>& input = sign == "<" ? statement.input_file : statement.input_end;
    std::optional<std::string>& target = sign == ">" ? statement.output_file : input;
    if (target) return Invalid("%s comes twice", sign);
    INLOG_ASSIGN_OR_RETURN(target, TakeWord(line));
    if (target->empty()) return Invalid("%s needs a word after it", sign);
  }
  if (statement.input_file && statement.input_end) return Invalid("< cannot go with <<");
  // So that a command can be pasted in as it is typed outside.
  const auto drop_first = [&words = statement.words](std::string_view word) {
    const bool found = words.size() > 1 && words.front() == word;
    if (found) words.erase(words.begin());
    return found;
  };
  statement.must_fail = drop_first("!");
  drop_first("inlog");
  return statement;
}

}  // namespace inlog::cli
