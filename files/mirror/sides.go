package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/files/replica"
	"github.com/fend-dev/fend/internal/wire"
)

// A side is the host's [replica.Replica], or the guest's at the end of the control stream.
type side interface {
	read(ctx context.Context, wants []*control.Want, yield func(*control.Content) error) error
	write(ctx context.Context) (writer, error)
}

// A writer is a [replica.Writer].
type writer interface {
	put(edit *control.Edit) error
	close(whole bool) (stamps []uint64, _ error)
}

type local struct{ *replica.Replica }

func (l local) read(_ context.Context, wants []*control.Want, yield func(*control.Content) error) error {
	return l.Read(wants, yield)
}

func (l local) write(context.Context) (writer, error) { return localWriter{l.Write()}, nil }

type localWriter struct{ *replica.Writer }

func (w localWriter) put(edit *control.Edit) error {
	w.Put(edit)
	return nil
}

func (w localWriter) close(whole bool) ([]uint64, error) { return w.Close(whole) }

type remote struct{ agent control.CopiesClient }

// receive passes each message of a stream to take, which returns how many items it held. An
// empty message is an error, since a guest could send those for ever.
func receive[T any](next func() (T, error), take func(T) (items int, _ error)) error {
	return wire.Each(next, func(message T) error {
		items, err := take(message)
		if err == nil && items == 0 {
			return errors.New("the sandbox has sent an empty message")
		}
		return err
	})
}

// scan calls folders once, with the guest's name for each outermost folder, and then yield
// with each complete listing.
func (r remote) scan(ctx context.Context, all bool, folders func(map[string]string), yield func(*control.Listing) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := r.agent.Scan(ctx, &control.ScanRequest{All: all})
	if err != nil {
		return err
	}
	names, items := map[string]string{}, 0
	named := sync.OnceFunc(func() { folders(names) })
	var entries []*control.Entry
	err = receive(stream.Recv, func(message *control.Listings) (int, error) {
		for _, f := range message.GetFolders() {
			if names[f.GetPath()] = f.GetName(); len(names) > protect.MaxStored || len(f.GetPath())+len(f.GetName()) > replica.MaxPath {
				return 0, errors.New("the sandbox's list of folders is too long")
			}
		}
		items += len(message.GetFolders())
		for _, listing := range message.GetListings() {
			named()
			// Each folder is an entry and a listing.
			if items += 1 + len(listing.GetEntries()); items > 2*replica.MaxEntries+2*protect.MaxStored {
				return 0, errTooMany
			}
			if slices.ContainsFunc(listing.GetEntries(), func(e *control.Entry) bool { return !replica.ValidName(string(e.GetName())) }) {
				return 0, fmt.Errorf("the listing of %s has a name that is not valid", listing.GetPath())
			}
			if entries = append(entries, listing.GetEntries()...); !listing.GetMore() {
				listing.Entries, entries = entries, nil
				if err := yield(listing); err != nil {
					return 0, err
				}
			}
		}
		return len(message.GetFolders()) + len(message.GetListings()), nil
	})
	if err == nil {
		named()
	}
	return err
}

func (r remote) read(ctx context.Context, wants []*control.Want, yield func(*control.Content) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := r.agent.Read(ctx)
	if err != nil {
		return err
	}
	batch := replica.Batch[*control.Want]{Send: func(wants []*control.Want) error { return stream.Send(&control.Wants{Wants: wants}) }}
	for _, want := range wants {
		_ = batch.Add(want, len(want.GetPath())) // Recv says why it fails
	}
	_, _ = batch.Flush(), stream.CloseSend()
	return receive(stream.Recv, func(message *control.Contents) (int, error) {
		for _, content := range message.GetContents() {
			if err := yield(content); err != nil {
				return 0, err
			}
		}
		return len(message.GetContents()), nil
	})
}

type remoteWriter struct {
	stream control.Copies_WriteClient
	cancel context.CancelFunc
	batch  replica.Batch[*control.Edit]
	edits  int
}

func (r remote) write(ctx context.Context) (writer, error) {
	ctx, cancel := context.WithCancel(ctx)
	stream, err := r.agent.Write(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	w := &remoteWriter{stream: stream, cancel: cancel}
	w.batch.Send = func(edits []*control.Edit) error { return stream.Send(&control.Edits{Edits: edits}) }
	return w, nil
}

func (w *remoteWriter) put(edit *control.Edit) error {
	edit.Content, w.edits = replica.Keep(edit.GetContent()), w.edits+1
	return w.batch.Add(edit, len(edit.GetPath())+len(edit.GetContent().GetData()))
}

// close ignores whether the edits were complete: the next round adds whatever a new folder lacks.
func (w *remoteWriter) close(bool) (stamps []uint64, failure error) {
	defer w.cancel()
	_, _ = w.batch.Flush(), w.stream.CloseSend() // Recv says why they fail
	err := receive(w.stream.Recv, func(message *control.Written) (int, error) {
		if stamps = append(stamps, message.GetStamps()...); len(stamps) > w.edits || failure != nil {
			return 0, errors.New("the sandbox has sent what was not asked for")
		}
		if message.GetError() != "" {
			failure = errors.New("in the sandbox, " + message.GetError())
		}
		return len(message.GetStamps()) + len(message.GetError()), nil
	})
	return stamps, cmp.Or(err, failure)
}
