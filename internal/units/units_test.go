package units

import (
	"testing"
	"time"

	"github.com/fend-dev/fend/internal/hint"
)

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "30d": 30 * Day, "1d12h": 36 * time.Hour, "1.5H": 90 * time.Minute,
		" 2 weeks ": 14 * Day, "250ms": 250 * time.Millisecond, "1h 5m": 65 * time.Minute, "0": 0,
	} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("ParseDuration(%q) = %v, %v, want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "5", "-5m", "m", "1,5h", "1h5", "3M", "1y", "1e3s", "1..2s", "999999999d"} {
		if got, err := ParseDuration(text); hint.Of(err) == "" {
			t.Errorf("ParseDuration(%q) = %v, %v, want an error with a remedy", text, got, err)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{"2GB": 2 << 30, "512MiB": 512 << 20, "1.5 g": 3 << 29, "1tb": 1 << 40, "1025B": 1025} {
		got, err := ParseSize(text)
		if got != want || err != nil {
			t.Errorf("ParseSize(%q) = %v, %v, want %v", text, got, err, want)
		}
		if again, err := ParseSize(FormatSize(got)); again != want || err != nil {
			t.Errorf("%q is written as %q", text, FormatSize(got))
		}
	}
	for _, text := range []string{"", "2048", "GB", "-1GB", "1,5GB", "2GB 1MB", "2 gigs", "99999999TB"} {
		if got, err := ParseSize(text); hint.Of(err) == "" {
			t.Errorf("ParseSize(%q) = %v, %v, want an error with a remedy", text, got, err)
		}
	}
}
