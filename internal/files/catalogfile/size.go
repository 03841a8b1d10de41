package catalogfile

import "bytes"

// The limits leave room for some fifty thousand items.
const (
	maxBytes = 16 << 20
	maxLines = 1_000_000
	// maxValues also bounds the work that aliases can multiply, where long text counts as several.
	maxValues = 500_000
	// maxMistakes is where reading a wholly wrong file stops.
	maxMistakes = 1000
)

// checkSize refuses a file before the YAML library sees it. The library builds the whole
// tree at once, which takes hundreds of bytes for a value that is two bytes of text.
func checkSize(text []byte) *Mistake {
	switch {
	case estimateValues(text) > maxValues:
		return &Mistake{0, "the file holds more than 500,000 values, the limit for a catalog; commas and comments count too"}
	case bytes.Count(text, []byte{'\n'}) > maxLines:
		return &Mistake{0, "the file has more than a million lines, the limit for a catalog"}
	}
	return nil
}

// estimateValues counts the characters that can begin a value or a comment. It does not
// know what is quoted, so it errs on the high side.
func estimateValues(text []byte) (values int) {
	for i, c := range text {
		switch c {
		case ',', '[', '{', '#':
			values++
		case '-', '?', ':':
			// Only before a space or a line break, of which YAML has some outside ASCII.
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] == 0xc2 || text[i+1] == 0xe2 {
				values++
			}
		}
	}
	return values
}
