// Package units reads durations and sizes as people write them.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// Sizes are powers of 1024, however they are spelled, as is usual for memory.
const (
	KB int64 = 1 << (10 * (iota + 1))
	MB
	GB
	TB
)

// Day is 24 hours.
const Day = 24 * time.Hour

// ParseDuration reads one or more numbers, each with a unit out of ms, s, m, h,
// d and w: "90s", "1.5h", "1d12h". Zero needs no unit.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.TrimSpace(text)
	if rest == "0" {
		return 0, nil
	}
	for total := 0.0; ; {
		number, unit, after := cutQuantity(rest)
		total += number * float64(durationUnit(unit))
		if durationUnit(unit) == 0 || total >= math.MaxInt64 {
			err := fmt.Errorf("%q is not a duration", safetext.Line(text, 40))
			return 0, hint.Wrap(err, `write a number and a unit (s, m, h, d or w), such as "90s", "5m" or "30d"`)
		}
		if rest = after; rest == "" {
			return time.Duration(math.Round(total)), nil
		}
	}
}

func durationUnit(name string) time.Duration {
	if name == "M" { // as likely months as minutes
		return 0
	}
	switch strings.ToLower(name) {
	case "ms":
		return time.Millisecond
	case "s", "sec", "second", "seconds":
		return time.Second
	case "m", "min", "minute", "minutes":
		return time.Minute
	case "h", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return Day
	case "w", "week", "weeks":
		return 7 * Day
	}
	return 0
}

// ParseSize reads a number of bytes with its unit: "2GB", "512MiB", "1.5 g".
func ParseSize(text string) (int64, error) {
	number, unit, rest := cutQuantity(strings.TrimSpace(text))
	size := number * float64(sizeUnit(unit))
	if sizeUnit(unit) == 0 || rest != "" || size >= math.MaxInt64 {
		err := fmt.Errorf("%q is not a size", safetext.Line(text, 40))
		return 0, hint.Wrap(err, `write a number and a unit (KB, MB, GB or TB), such as "512MB" or "2GB"`)
	}
	return int64(size), nil
}

func sizeUnit(name string) int64 {
	switch strings.ToLower(name) {
	case "b":
		return 1
	case "k", "kb", "ki", "kib":
		return KB
	case "m", "mb", "mi", "mib":
		return MB
	case "g", "gb", "gi", "gib":
		return GB
	case "t", "tb", "ti", "tib":
		return TB
	}
	return 0
}

// FormatSize writes size exactly, in the largest unit that divides it.
func FormatSize(size int64) string {
	for _, name := range []string{"TB", "GB", "MB", "KB"} {
		if unit := sizeUnit(name); size != 0 && size%unit == 0 {
			return strconv.FormatInt(size/unit, 10) + name
		}
	}
	return strconv.FormatInt(size, 10) + "B"
}

// cutQuantity takes a number and its unit off text. Without a number there is no unit.
func cutQuantity(text string) (number float64, unit, rest string) {
	rest = strings.TrimLeft(text, "0123456789.")
	number, err := strconv.ParseFloat(text[:len(text)-len(rest)], 64)
	if err != nil {
		return 0, "", text
	}
	text = strings.TrimSpace(rest)
	rest = strings.TrimLeftFunc(text, unicode.IsLetter)
	return number, text[:len(text)-len(rest)], strings.TrimSpace(rest)
}
