// Package pagetest runs the examples of a Markdown page as a reader would, in a
// second terminal beside `make dev`.
//
// In a block fenced as "console", a line that begins with "$ " is a command, which
// goes on after a backslash or a pipe. It must exit with 0, and print exactly the lines
// below it. There "…" stands for any text, or alone on its line for any lines, and a
// time or a local port stands for any other. A block fenced with a file's name after
// its language, as in "yaml catalog.yaml", is saved under that name. Other blocks are not run.
package pagetest

import (
	"regexp"
	"strings"
)

// A step is one command of a page, with the output that the page shows for it.
type step struct{ command, output string }

var block = regexp.MustCompile("(?ms)^```(\\w*) ?(\\S*)\n(.*?)^```$")

func parse(page string) (steps []step) {
	for _, b := range block.FindAllStringSubmatch(page, -1) {
		language, file, body := b[1], b[2], b[3]
		if file != "" {
			steps = append(steps, step{command: "cat >" + file + " <<'END OF FILE'\n" + body + "END OF FILE\n"})
		} else if language == "console" {
			steps = append(steps, parseSession(body)...)
		}
	}
	return steps
}

func parseSession(body string) (steps []step) {
	for _, text := range strings.Split("\n"+strings.TrimSuffix(body, "\n"), "\n$ ")[1:] {
		var s step
		for line := range strings.Lines(text + "\n") {
			if s.command == "" || strings.HasSuffix(s.command, "\\\n") || strings.HasSuffix(s.command, "|\n") {
				s.command += line
			} else {
				s.output += line
			}
		}
		steps = append(steps, s)
	}
	return steps
}

var varying = regexp.MustCompile(`\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?|127\.0\.0\.1:\d+`)

// shows reports whether the page's output stands for what was printed.
func (s step) shows(printed string) bool {
	var pattern strings.Builder
	for line := range strings.Lines(varying.ReplaceAllString(s.output, "#")) {
		if line == "…\n" {
			pattern.WriteString(`(.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"))
		}
	}
	if printed != "" && !strings.HasSuffix(printed, "\n") {
		printed += "\n"
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`).MatchString(varying.ReplaceAllString(printed, "#"))
}
