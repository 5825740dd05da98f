# Rewrites the plain comments of a header as Doxygen's. Every line keeps its number.

# Outside backticks, Doxygen would take "<topic>" for HTML, "@x" for a command and "*" for emphasis.
function escaped(text,    parts, count, i, result) {
  if (text ~ /^   /) return "  " text  # An example, which Markdown wants indented by four.
  count = split(text, parts, "`")
  for (i = 1; i <= count; i++) {
    if (i > 1) in_backticks = !in_backticks
    if (!in_backticks) {
      gsub(/[\\@&#%<>"]/, "\\\\&", parts[i])
      gsub(/--/, "\\\\--", parts[i])
    }
    result = result (i > 1 ? "`" : "") parts[i]
  }
  return result
}

/^ *\/\/ (NOLINT|IWYU)/ { print "///"; next }

/^ *\/\// {
  sub(/^ *\/\/( ----)?/, "")
  print "///" escaped($0)
  next
}

{ in_backticks = 0 }

# The comment before it is about the whole file.
/^#pragma once/ { $0 = "/// \\file" }

match($0, /[;,]  +\/\/ /) && !/NOLINT/ {
  $0 = substr($0, 1, RSTART) "  ///< " escaped(substr($0, RSTART + RLENGTH))
}

{ print }
