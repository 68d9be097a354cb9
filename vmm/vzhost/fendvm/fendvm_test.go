package fendvm

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func validConfig() Config {
	return Config{
		Kernel: "/kernel", Initramfs: "/initramfs", Shares: map[string]Share{"tag": {Dir: "/é, project"}}, CPUs: 2, Memory: 1 << 30,
		Disks: []Disk{{Path: "/a", Serial: "a"}, {Path: "/b", Serial: "b"}}, MAC: make([]byte, 6), MTU: 1500,
	}
}

func TestValidateNamesTheMistake(t *testing.T) {
	if err := validConfig().Validate(); err != nil {
		t.Fatal(err)
	}
	for want, spoil := range map[string]func(*Config){
		`"kernel" is not`:  func(c *Config) { c.Kernel = "kernel" },
		`"/\xff" is not`:   func(c *Config) { c.Shares["tag"] = Share{Dir: "/\xff"} },
		`serial "a"`:       func(c *Config) { c.Disks[1].Serial = "a" },
		`serial "é"`:       func(c *Config) { c.Disks[1].Serial = "é" },
		`serial "xxx`:      func(c *Config) { c.Disks[1].Serial = strings.Repeat("x", 21) },
		"share tag":        func(c *Config) { c.Shares[strings.Repeat("x", 36)] = Share{Dir: "/b"} },
		"Ethernet address": func(c *Config) { c.MAC = nil },
		"MTU 65536":        func(c *Config) { c.MTU = 65536 },
		"needs a CPU":      func(c *Config) { c.CPUs = 0 },
	} {
		config := validConfig()
		spoil(&config)
		if err := config.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestMemoryIsClampedToWholeMebibytesWithinTheLimits(t *testing.T) {
	limits := Limits{MinCPUs: 1, MaxCPUs: 4, MinMemory: 4*mebibyte + 1, MaxMemory: 100*mebibyte + 1}
	for asked, want := range map[uint64]uint64{1: 5, 50 * mebibyte: 50, 50*mebibyte + 9: 50, 1 << 40: 100} {
		if got := (Config{Memory: asked}).clamped(limits).Memory; got != want*mebibyte {
			t.Errorf("%d bytes became %d, want %d MiB", asked, got, want)
		}
	}
}

func TestHelperOfAnotherVersionIsRefused(t *testing.T) {
	ours, theirs := net.Pipe()
	defer ours.Close()
	go run(t.Context(), nil, theirs, nil, Devices{})
	var report Report
	request := Request{ID: 1, Action: Start, Version: Version + 1, Config: new(validConfig())}
	if err := errors.Join(json.NewEncoder(ours).Encode(request), json.NewDecoder(ours).Decode(&report)); err != nil {
		t.Fatal(err)
	}
	if report.State != Failed || !strings.Contains(report.Error, "version") {
		t.Errorf("report = %+v", report)
	}
}

type dialler struct {
	VM
	dial func() (net.Conn, error)
}

func (d dialler) Connect(uint32) (net.Conn, error) { return d.dial() }

func TestConnectOutlastsACallThatHangsAndTakesALateResult(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, late := net.Pipe()
		var calls atomic.Int32
		got := connect(dialler{dial: func() (net.Conn, error) {
			switch calls.Add(1) {
			case 1:
				<-t.Context().Done()
			case 2:
				time.Sleep(3 * unansweredAfter)
				return late, nil
			}
			return nil, errors.New("reset")
		}})
		if got != late {
			t.Errorf("got %v", got)
		}
		t.Cleanup(func() { time.Sleep(2 * retryAfter) })
	})
}

func TestRelayRetriesAndPassesOnTheHelpersEndOfInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		agent, vsock := net.Pipe()
		helper, control := net.Pipe()
		refusals := 2
		result := make(chan error)
		go func() {
			result <- relay(dialler{dial: func() (net.Conn, error) {
				if refusals--; refusals >= 0 {
					return nil, errors.New("reset")
				}
				return vsock, nil
			}}, control)
		}()
		go func() {
			_, _ = io.WriteString(helper, "last words")
			helper.Close()
		}()
		if got, err := io.ReadAll(agent); string(got) != "last words" || err != nil {
			t.Errorf("the agent read %q, %v", got, err)
		}
		if err := <-result; !strings.Contains(err.Error(), "did not power off") {
			t.Errorf("relay: %v", err)
		}
	})
}
