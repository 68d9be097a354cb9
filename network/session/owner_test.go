package session

import (
	"context"
	"errors"
	"testing"

	"github.com/fend-dev/fend/api/guest"
)

func TestWithoutACommandEverythingIsBlocked(t *testing.T) {
	r := newRig(t)
	r.begin(Command{ID: "install", Install: true}, "log")
	ended := r.begin(Command{ID: "a"}, "log")
	ended.End()
	r.want(false, guest.SharedLink, "tcp", api)
	r.want(false, 77, "udp", api)
	r.wantLog(api+" -no command running", api+" -no command running")
}

func TestInstallCannotBorrowANeighboursPolicy(t *testing.T) {
	r := newRig(t)
	dev, install := r.begin(Command{ID: "dev"}, "log"), r.begin(Command{ID: "install", Install: true}, "deny")
	r.ownedBy(Owner{CommandID: "dev"})
	conn := r.open(dev.Link(), "tcp", api)
	r.want(false, install.Link(), "tcp", api)
	r.want(true, install.Link(), "tcp", registryHost)
	if got := install.End(); len(got.Blocked) != 1 || echo(conn, "still") != nil {
		t.Errorf("summary %+v, or the neighbour was cut off", got)
	}
	if next := r.begin(Command{ID: "next", Install: true}, "log"); next.Link() == install.Link() || next.Link() == guest.SharedLink {
		t.Errorf("link %d is used again", next.Link())
	}
}

func TestOwnerPicksThePolicyOnTheSharedLink(t *testing.T) {
	r := newRig(t)
	r.begin(Command{ID: "loose"}, "log")
	strict := r.begin(Command{ID: "strict"}, "deny")
	r.begin(Command{ID: "install", Install: true}, "log")
	for id, connects := range map[string]bool{"loose": true, "strict": false, "install": false, "made up": false, "": false} {
		r.ownedBy(Owner{CommandID: id})
		r.want(connects, guest.SharedLink, "tcp", api)
	}
	r.setOwner(func(context.Context, Socket) (Owner, error) { return Owner{CommandID: "loose"}, errors.New("no") })
	r.want(false, guest.SharedLink, "tcp", api)
	r.setOwner(func(ctx context.Context, _ Socket) (Owner, error) { <-ctx.Done(); return Owner{}, ctx.Err() })
	r.want(false, guest.SharedLink, "tcp", api)
	if blocked := strict.End().Blocked; len(blocked) != 1 || blocked[0].Count != 6 {
		t.Errorf("summary %+v", blocked)
	}
}

func TestConnectionOfUnknownOwnerLastsUntilEveryCandidateEnds(t *testing.T) {
	r := newRig(t)
	first, second := r.begin(Command{ID: "a"}, "log"), r.begin(Command{ID: "b"}, "log")
	conn := r.open(guest.SharedLink, "udp", api)
	first.End()
	if err := echo(conn, "still"); err != nil {
		t.Fatal(err)
	}
	second.End()
	if rows := r.log(); len(rows) != 1 || rows[0].BytesSent != 9 || rows[0].Command != "" {
		t.Errorf("rows %+v", rows)
	}
}

func TestEndedCommandsLastDatagramIsNotLeftToALooserOne(t *testing.T) {
	r := newRig(t)
	r.begin(Command{ID: "loose"}, "log")
	strict := r.begin(Command{ID: "strict"}, "deny")
	asked := make(chan Socket)
	r.setOwner(func(_ context.Context, s Socket) (Owner, error) {
		asked <- s
		r.eventually("the command ends", func() bool {
			r.network.mu.Lock()
			defer r.network.mu.Unlock()
			return strict.ended
		})
		return Owner{}, errors.New("the socket is closed")
	})
	conn, err := r.guest.Dial(t.Context(), guest.SharedLink, "udp", "198.51.100.7:443")
	if err != nil {
		t.Fatal(err)
	}
	_, _ = conn.Write([]byte("last"))
	if s := <-asked; s.Local.String() != conn.LocalAddr().String() || s.Remote.String() != "198.51.100.7:443" || s.Protocol != "udp" {
		t.Errorf("asked about %+v", s)
	}
	if blocked := strict.End().Blocked; len(blocked) != 1 || len(r.world.Asked()) != 0 {
		t.Errorf("summary %+v; the host was asked %q", blocked, r.world.Asked())
	}
}

func TestAllowedCallDoesNotDependOnTheGuestsAnswer(t *testing.T) {
	r := newRig(t)
	r.setOwner(func(ctx context.Context, _ Socket) (Owner, error) { <-ctx.Done(); return Owner{}, ctx.Err() })
	r.want(true, r.begin(Command{ID: "a"}, "log").Link(), "tcp", api)
	r.wantLog(api + " +mode log")
}
