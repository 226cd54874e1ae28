package cli

import (
	"cmp"
	"strings"
)

// shellWord quotes a value, if a shell would not take it as it is.
func shellWord(value string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@"
	if strings.Trim(value, plain) == "" {
		return cmp.Or(value, "''")
	}
	return shellQuote(value)
}

func shellQuote(value string) string { return "'" + strings.ReplaceAll(value, "'", `'\''`) + "'" }

// splitList reads a flag's value that has commas or spaces between its words.
func splitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}
