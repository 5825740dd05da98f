#include "plot.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "fixtures.h"
#include "report.h"

namespace inlog::bench {
namespace {

constexpr int kColumns = 2;
constexpr int kMargin = 16;
constexpr int kPanelWidth = 440;
constexpr int kHeadingHeight = 40;
constexpr int kBarPitch = 19;
constexpr double kLabelWidth = 96;
constexpr double kBarWidthMax = 270;

std::string Escaped(const std::string& text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}});
}

const char* ColourOf(const std::string& contender) {
  return contender == "inlog" ? "#2458d3" : contender == "floor" ? "#d5d9e0" : "#e0a458";
}

std::string Draw(const Panel& panel) {
  double greatest = 0;
  for (const Panel::Bar& bar : panel.bars) {
    greatest = std::max(greatest, std::ranges::max(bar.values));
  }
  const auto width = [&](double value) {
    return greatest > 0 ? value / greatest * kBarWidthMax : 0;
  };
  std::string svg = absl::StrFormat(
      "<text y='12' font-weight='bold'>%s</text>\n<text y='29' fill='#667085'>%s</text>\n",
      Escaped(panel.title), Escaped(panel.figure));
  int y = kHeadingHeight;
  for (const Panel::Bar& bar : panel.bars) {
    const auto [low, high] = std::ranges::minmax(bar.values);
    const double median = Median(bar.values);
    absl::StrAppendFormat(&svg,
                          "<g transform='translate(%g %d)'>"
                          "<text x='-8' y='11' text-anchor='end'>%s</text>"
                          "<rect width='%.1f' height='14' fill='%s'/>"
                          "<path d='M%.1f 7H%.1f' stroke='#1b2330'/>"
                          "<text x='%.1f' y='11'>%s</text></g>\n",
                          kLabelWidth, y, Escaped(bar.contender), std::max(width(median), 1.0),
                          ColourOf(bar.contender), width(low), width(high), width(high) + 6,
                          FormatNumber(median));
    y += kBarPitch;
  }
  return svg;
}

}  // namespace

std::string Plot(const std::vector<Panel>& panels) {
  std::string body;
  int top = kMargin;
  int bottom = kMargin;
  int column = 0;
  for (const Panel& panel : panels) {
    if (column == 0) top = bottom;
    absl::StrAppendFormat(&body, "<g transform='translate(%d %d)'>\n%s</g>\n",
                          kMargin + column * kPanelWidth, top, Draw(panel));
    const int height = kHeadingHeight + kBarPitch * static_cast<int>(panel.bars.size());
    bottom = std::max(bottom, top + height + kMargin);
    column = (column + 1) % kColumns;
  }
  return absl::StrFormat(
      "<svg xmlns='http://www.w3.org/2000/svg' width='%1$d' height='%2$d' viewBox='0 0 %1$d %2$d' "
      "font-family='sans-serif' font-size='12' fill='#1b2330'>\n"
      "<rect width='100%%' height='100%%' fill='#fff'/>\n%3$s</svg>\n",
      2 * kMargin + kColumns * kPanelWidth, bottom, body);
}

}  // namespace inlog::bench
