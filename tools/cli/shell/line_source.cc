#include "cli/shell/line_source.h"

#include <histedit.h>

#include <cerrno>
#include <cstdio>

#include "cli/console.h"
#include "cli/errors.h"
#include "cli/interrupt.h"
#include "cli/text.h"
#include "text/line_reader.h"

namespace inlog::cli {
namespace {

class Prompt final : public LineSource {
 public:
  Prompt() {
    history(history_.get(), &event_, H_SETSIZE, 1000);
    el_set(editor_.get(), EL_CLIENTDATA, this);
    el_set(editor_.get(), EL_PROMPT, &PromptOf);
    el_set(editor_.get(), EL_EDITOR, "emacs");
    el_set(editor_.get(), EL_HIST, history, history_.get());
    // Insert a tab as it is, because a tab separates a key from its value.
    el_set(editor_.get(), EL_BIND, "^I", "ed-insert", nullptr);
  }

  absl::StatusOr<std::optional<std::string>> Next(const char* prompt) override {
    prompt_ = prompt;
    int count = 0;
    const char* const text = el_gets(editor_.get(), &count);
    const int error = errno;
    if (Interrupted()) return absl::CancelledError("interrupted");
    if (count < 0) return absl::ErrnoToStatus(error, "cannot read the terminal");
    if (text == nullptr) return std::nullopt;
    std::string line = text;
    if (line.ends_with('\n')) line.pop_back();
    if (!line.empty()) history(history_.get(), &event_, H_ENTER, line.c_str());
    return line;
  }

 private:
  static const char* PromptOf(EditLine* editor) {
    void* self = nullptr;
    el_get(editor, EL_CLIENTDATA, &self);
    return static_cast<Prompt*>(self)->prompt_;
  }

  std::unique_ptr<History, decltype(&history_end)> history_{history_init(), history_end};
  // Prompts go to standard error, as in sh.
  std::unique_ptr<EditLine, decltype(&el_end)> editor_{el_init("inlog", stdin, stderr, stderr),
                                                       el_end};
  HistEvent event_ = {};
  const char* prompt_ = "";
};

class Script final : public LineSource {
 public:
  explicit Script(bool echo) : echo_(echo) {}

  absl::StatusOr<std::optional<std::string>> Next(const char* prompt) override {
    std::optional<std::string_view> line = reader_.Next();
    for (; !line && !reader_.ended(); line = reader_.Next())
      INLOG_RETURN_IF_ERROR(reader_.Refill());
    if (!line) return std::nullopt;
    if (echo_) INLOG_RETURN_IF_ERROR(Print(prompt + Printable(*line) + "\n"));
    return std::string(*line);
  }

 private:
  const bool echo_;
  text::LineReader reader_{size_t{64} << 20, text::LineReader::LoneCr::kMayEndLines, ReadInput};
};

}  // namespace

std::unique_ptr<LineSource> NewPrompt() { return std::make_unique<Prompt>(); }

std::unique_ptr<LineSource> NewScript(bool echo) { return std::make_unique<Script>(echo); }

}  // namespace inlog::cli
