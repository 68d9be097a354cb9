package config

import (
	"slices"
	"testing"
)

func TestAProjectsPathOnTheUsersHostIsNotTheUsersRegistry(t *testing.T) {
	own := []RegistrySource{
		{URL: "https://registry.example.test/main/"},
		{URL: "https://registry.example.test/main", Scope: "@same"},
		{URL: "https://approved.example.test/", Scope: "@corp"},
	}
	c := &Config{Registry: Registry{Default: own[0].URL}, sources: append(slices.Clone(own), RegistrySource{URL: "https://registry.example.test/other/"})}
	if got := c.OwnRegistries(""); !slices.Equal(got, own) {
		t.Errorf("got %v, want %v", got, own)
	}
}
