package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/replica"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/units"
)

// maxWants is how many entries are asked for at once, which bounds the memory of both sides.
const maxWants = 16 << 10

// read passes the wanted contents of one side to yield, up to the limit on bytes.
func (m *Mirror) read(s int, wants iter.Seq[*control.Want], yield func(*control.Content) error) error {
	left := m.MaxBytes
	bounded := func(content *control.Content) error {
		if left -= int64(len(content.GetData())); left < 0 {
			return hint.Wrap(fmt.Errorf("more than %s of it has changed", units.FormatSize(m.MaxBytes)), "delete some, or raise disk under [vm] in .fend.toml")
		}
		return yield(content)
	}
	var some []*control.Want
	for want := range wants {
		if some = append(some, want); len(some) == maxWants {
			if err := m.readSome(s, some, bounded); err != nil {
				return err
			}
			some = some[:0]
		}
	}
	return m.readSome(s, some, bounded)
}

// readSome reads from side s, and fails unless it gets exactly one complete answer for each want.
func (m *Mirror) readSome(s int, wants []*control.Want, yield func(*control.Content) error) error {
	if len(wants) == 0 {
		return nil
	}
	answered := 0
	err := m.sides[s].read(m.life, wants, func(content *control.Content) error {
		kind := content.GetMode() & unix.S_IFMT
		if answered == len(wants) || kind != 0 && kind != wants[answered].GetKind() ||
			content.GetMore() && (kind != unix.S_IFREG || len(content.GetData()) == 0) {
			return errors.New("the sandbox has sent what was not asked for")
		}
		if !content.GetMore() {
			answered++
		}
		return yield(content)
	})
	if err == nil && answered < len(wants) {
		err = errors.New("the sandbox has not sent all that was asked for")
	}
	return err
}

// A source is what a step has copied.
type source struct {
	stamp, sum uint64
	mode       uint32
}

// transfer makes the steps on one side, and reports whether it made them all.
func (m *Mirror) transfer(to int, steps []step) (done bool, _ error) {
	if len(steps) == 0 {
		return true, nil
	}
	w, err := m.sides[to].write(m.life)
	if err != nil {
		return false, err
	}
	sources, next := make([]source, len(steps)), 0
	// catchUp sends the steps without contents, such as removals, that come before the next put.
	catchUp := func() (err error) {
		for ; err == nil && next < len(steps) && steps[next].action != control.Edit_PUT; next++ {
			err = w.put(steps[next].edit(to, nil))
		}
		return err
	}
	err = m.read(other(to), wantsOf(to, steps), func(content *control.Content) error {
		if err := catchUp(); err != nil {
			return err
		}
		edit := steps[next].edit(to, content)
		if !content.GetMore() {
			sources[next] = source{content.GetStamp(), content.GetSum(), content.GetMode()}
			next++
		}
		return w.put(edit)
	})
	if err == nil {
		err = catchUp()
	}
	stamps, failure := w.close(err == nil)
	done = len(stamps) == len(steps)
	for i, stamp := range stamps[:min(len(stamps), len(steps))] {
		done = steps[i].record(to, sources[i], stamp) && done
	}
	return done, cmp.Or(failure, err)
}

func wantsOf(to int, steps []step) iter.Seq[*control.Want] {
	return func(yield func(*control.Want) bool) {
		for _, s := range steps {
			if s.action != control.Edit_PUT {
				continue
			}
			want := &control.Want{Path: []byte(s.path), Kind: s.now[other(to)].kind()}
			if there := s.now[to]; s.replaces && there.kind() == unix.S_IFREG && !there.linked && !s.changed(to) {
				want.Known = s.sum
			}
			if !yield(want) {
				return
			}
		}
	}
}

func (s step) edit(to int, content *control.Content) *control.Edit {
	edit := &control.Edit{Path: []byte(s.path), Action: s.action, Content: content}
	if s.replaces {
		edit.Expected = s.now[to].stamp
	}
	return edit
}

// record updates the node with the result of a step, and reports whether the step needs no retry.
func (s step) record(to int, from source, stamp uint64) bool {
	switch {
	case s.action == control.Edit_PUT && from.mode == 0 && from.stamp != 0: // it cannot be read
		s.now[other(to)].stamp = from.stamp
		s.markSynced()
	case stamp == 0:
		return false
	case s.action == control.Edit_SET_ASIDE:
		s.set(to, state{})
		s.each(func(n *node) { n.synced, n.pending = [2]uint64{}, true })
	case s.action == control.Edit_REMOVE:
		s.set(to, state{})
		s.synced[to] = 0
	default:
		s.now[to], s.now[other(to)].stamp = state{stamp: stamp, mode: from.mode}, max(from.stamp, replica.Gone)
		s.markSynced()
		s.sum = from.sum
	}
	return true
}
