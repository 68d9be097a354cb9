//go:build linux

package network

import (
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fend-dev/fend/api"
)

func TestWhichCommandARefusalIsReportedTo(t *testing.T) {
	for steps, want := range map[string]string{
		"+a refuse -a":                  "a",
		"+a refuse wait refuse wait -a": "a",
		"+a refuse accept wait !a":      "",
		"+a accept refuse wait !a":      "",
		"+a refuse listen wait !a":      "",
		"refuse +a wait !a":             "",
		"+a +b refuse !b wait -a":       "b shared",
		"+a +b refuse -b wait -a":       "a shared",
		"+a +b refuse wait":             "a shared b shared repeated",
	} {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			var heard []string
			listeners, ends := map[uint32]netip.AddrPort{}, map[string]func(bool){}
			r := &refusals{pending: map[uint16]*refusal{}, catchUp: func() {}, listening: func() (map[uint32]netip.AddrPort, error) { return listeners, nil }}
			for step := range strings.FieldsSeq(steps) {
				switch name := step[1:]; {
				case step[0] == '+':
					ends[name] = r.watch(func(p *api.RefusedPort) {
						mu.Lock()
						defer mu.Unlock()
						heard = append(heard, fmt.Sprint(name, map[bool]string{true: " shared"}[p.GetShared()], map[bool]string{true: " repeated"}[p.GetRepeated()]))
					})
				case step[0] == '-', step[0] == '!':
					ends[name](step[0] == '!')
				case step == "wait":
					time.Sleep(2 * serverWait)
				case step == "listen":
					r.mu.Lock()
					listeners[1] = netip.MustParseAddrPort("[::1]:5432")
					r.mu.Unlock()
				default:
					r.answered(5432, step == "accept")
				}
			}
			mu.Lock()
			defer mu.Unlock()
			if got := strings.Join(heard, " "); got != want {
				t.Errorf("%s: got %q, want %q", steps, got, want)
			}
		})
	}
}
