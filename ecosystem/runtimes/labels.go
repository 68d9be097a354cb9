package runtimes

import (
	"maps"

	"github.com/fend-dev/fend/vmm/cache"
)

// FormerLabels is for [cache.Cache.Verify]. It returns the labels that a Node may have
// been built with, since older releases changed its aliases and kept no record of that.
func FormerLabels(info cache.Info) (all []map[string]string) {
	if info.Labels[labelAliases] == "" {
		return nil
	}
	const lts = aliasLTS + " " + aliasDefault
	for _, aliases := range []string{"", aliasDefault, aliasLatest, lts, aliasLatest + " " + lts} {
		labels := maps.Clone(info.Labels)
		labels[labelAliases] = aliases
		all = append(all, labels)
	}
	return all
}
