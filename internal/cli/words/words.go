// Package words puts counts and lists into English.
package words

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func plural(noun string, n int) string {
	if n != 1 {
		return noun + "s"
	}
	return noun
}

// Counted returns "1 bucket" or "2 buckets".
func Counted(n int, noun string) string { return strconv.Itoa(n) + " " + plural(noun, n) }

// Listed returns "pod a" or "pods a, b".
func Listed(noun string, items []string) string {
	return plural(noun, len(items)) + " " + strings.Join(items, ", ")
}

// ListedSome is Listed for a list that may be long.
func ListedSome(noun string, items []string) string {
	return plural(noun, len(items)) + " " + Some(items)
}

// Some joins the first items of a list that may be long.
func Some(items []string) string {
	const most = 5
	if len(items) <= most {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
}

// Each returns the text, or the row of texts, of each item.
func Each[Item any, Text string | []string](items []Item, text func(Item) Text) []Text {
	texts := make([]Text, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

// Numbers returns the text of each number.
func Numbers(list []int) []string { return Each(list, strconv.Itoa) }

// Commas joins numbers for a table's cell.
func Commas(list []int) string { return strings.Join(Numbers(list), ",") }

// Distinct returns each text once, in order.
func Distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
