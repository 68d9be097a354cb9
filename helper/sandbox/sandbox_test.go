package sandbox

import (
	"errors"
	"testing"
	"testing/synctest"
)

func TestStopEndsEveryCommandThatWaitsForTheSandbox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &Manager{}
		s := m.sandbox("/app")
		s.opLock <- struct{}{} // as while it boots
		results := make(chan error)
		for range 3 {
			go func() {
				_, err := m.Acquire(t.Context(), Request{Project: "/app"})
				results <- err
			}()
		}
		synctest.Wait()
		go m.Stop("/app")
		for range 3 {
			if err := <-results; !errors.Is(err, errStopped) {
				t.Errorf("got %v", err)
			}
		}
		<-s.opLock
		m.Close()
		if _, err := m.Acquire(t.Context(), Request{Project: "/other"}); !errors.Is(err, errClosed) {
			t.Errorf("after Close, got %v", err)
		}
	})
}
