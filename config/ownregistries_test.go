package config

import (
	"slices"
	"testing"

	"github.com/fend-dev/fend/ecosystem/userconfig"
)

func TestAProjectsPathOnTheUsersHostIsNotTheUsersRegistry(t *testing.T) {
	own := []userconfig.RegistrySource{
		{URL: "https://registry.example.test/main/"},
		{URL: "https://registry.example.test/main", Scope: "@same"},
		{URL: "https://approved.example.test/", Scope: "@corp"},
	}
	c := &Config{Registry: userconfig.Registry{Default: own[0].URL}, sources: append(slices.Clone(own), userconfig.RegistrySource{URL: "https://registry.example.test/other/"})}
	if got := c.OwnRegistries(""); !slices.Equal(got, own) {
		t.Errorf("got %v, want %v", got, own)
	}
}
