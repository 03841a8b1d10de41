package catalogfile

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// parseYAML returns the root of the file's one document.
func parseYAML(data []byte) (*yaml.Node, *Mistake) {
	if len(data) > maxBytes {
		return nil, &Mistake{0, "the file is larger than 16 MiB, the limit for a catalog"}
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Mistake{0, "the file cannot be read as text; save it as UTF-8"}
	}
	if m := checkSize(data); m != nil {
		return nil, m
	}
	if m := firstLine(data, misencoded); m != nil {
		return nil, m
	}
	data = blankWithTab.ReplaceAll(data, []byte("$1")) // YAML allows these; the library does not, after a | or > block
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, &Mistake{0, "the file is empty; a catalog starts with items:"}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxMistake(data, err)
		case len(document.Content) == 0 || isEmpty(document.Content[0]):
		case root != nil:
			return nil, &Mistake{document.Line, "a second document starts here; remove the --- and keep the catalog in one"}
		default:
			root = document.Content[0]
		}
	}
}

// firstLine returns the first line in which problem finds one.
func firstLine(data []byte, problem func(line []byte) string) *Mistake {
	n := 0
	for line := range bytes.Lines(data) {
		n++
		if p := problem(line); p != "" {
			return &Mistake{n, p}
		}
	}
	return nil
}

func misencoded(line []byte) string {
	if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
		return "the text is not UTF-8; save the file as UTF-8"
	}
	return ""
}

var (
	blankWithTab = regexp.MustCompile(`(?m)^ *\t[ \t]*(#|\r?$)`)
	tabIndent    = regexp.MustCompile(`^[ -]*\t\s*[^\s#]`)
	oddSpace     = regexp.MustCompile(`^[ -]*([a-z_]+:)?[\x{a0}\x{3000}]`)
	tightColon   = regexp.MustCompile(`^[ -]*[a-z_]+(:[^\s]|：)`)
	secondColon  = regexp.MustCompile(`^[ -]*(name|description|image): +[^"'#|>\s][^#]*:\s`)
	mergeMarker  = regexp.MustCompile(`^(<<<<<<<|>>>>>>>) `)
)

// commonMistake recognises the common causes of a syntax error, for which the library
// tends to blame another line.
func commonMistake(line []byte) string {
	switch {
	case tabIndent.Match(line):
		return "the line is indented with a tab; YAML takes only spaces"
	case oddSpace.Match(line):
		return "the line has a non-breaking or full-width space; type ordinary spaces"
	case tightColon.Match(line):
		return "a key must be followed by a plain colon and a space"
	case secondColon.Match(line):
		return "the text holds a colon; put it in quotes"
	case bytes.HasPrefix(line, []byte("```")):
		return "a Markdown fence was copied with the catalog; remove the lines of backticks"
	case mergeMarker.Match(line):
		return "a merge conflict is unresolved here"
	}
	return ""
}

func syntaxMistake(data []byte, err error) *Mistake {
	cause, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		cause = &yaml.LoadError{Message: err.Error()}
	}
	if strings.Contains(cause.Message, "comment without preceding whitespace") {
		return &Mistake{cause.Mark.Line, "a comment needs a space before its #"}
	}
	if m := firstLine(data, commonMistake); m != nil {
		return m
	}
	// The context is where the broken part begins, such as a quote that is never closed.
	return &Mistake{
		cmp.Or(cause.ContextMark.Line, cause.Mark.Line),
		"this is not valid YAML (" + cause.Message + "); check the indentation, quotes and brackets from here on",
	}
}

func isEmpty(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }
