package command

import (
	"fmt"
	"testing"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/network/session"
)

func TestEveryRegistryThatThePolicyAllowsIsGuarded(t *testing.T) {
	cmd := &leased{planned: &planned{placed: &placed{request: &request{}}}, lease: &sandbox.Lease{DefaultRegistry: "https://npm.example.test/", Registries: []session.Registry{
		{URL: "https://yarn.example.test"}, {URL: "https://index.example.test/simple", Python: true},
	}}}
	cfg := &config.Config{}
	const want = "[npm.example.test:443 yarn.example.test:443 index.example.test:443] " +
		"[{https://npm.example.test/  false false true} {https://yarn.example.test  false false true} {https://index.example.test/simple  true false false}]"
	if got := fmt.Sprint(cmd.policy(cfg).Registries, cmd.registryAccess(cfg).Registries); got != want {
		t.Errorf("allowed and guarded are %s", got)
	}
}
