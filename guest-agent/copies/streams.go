//go:build linux

package copies

import (
	"maps"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/replica"
	"github.com/fend-dev/fend/internal/wire"
)

// Scan lists the folders that may have changed.
func (s *Server) Scan(req *control.ScanRequest, stream control.Copies_ScanServer) error {
	s.replicaMu.Lock()
	defer s.replicaMu.Unlock()
	folders := s.folders()
	names := replica.Batch[*control.StoredFolder]{Send: func(some []*control.StoredFolder) error { return stream.Send(&control.Listings{Folders: some}) }}
	for rel, name := range folders {
		_ = names.Add(&control.StoredFolder{Path: rel, Name: name}, len(rel)) // the next send fails too
	}
	if err := names.Flush(); err != nil {
		return err
	}
	batch := replica.Batch[*control.Listing]{Send: func(some []*control.Listing) error { return stream.Send(&control.Listings{Listings: some}) }}
	err := s.replica.Scan(slices.Collect(maps.Keys(folders)), req.GetAll(), func(listing *control.Listing) error {
		const most, entrySize = 200, 32
		for rest := listing.GetEntries(); ; {
			part := &control.Listing{Path: listing.GetPath(), Missing: listing.GetMissing(), Entries: rest[:min(len(rest), most)], More: len(rest) > most}
			size := len(part.GetPath())
			for _, entry := range part.GetEntries() {
				size += len(entry.GetName()) + entrySize
			}
			if err := batch.Add(part, size); err != nil || !part.GetMore() {
				return err
			}
			rest = rest[most:]
		}
	})
	if err != nil {
		return err
	}
	return batch.Flush()
}

// Read sends the contents that the helper wants.
func (s *Server) Read(stream control.Copies_ReadServer) error {
	var wants []*control.Want
	if err := wire.Each(stream.Recv, func(some *control.Wants) error {
		wants = append(wants, some.GetWants()...)
		return nil
	}); err != nil {
		return err
	}
	s.replicaMu.Lock()
	defer s.replicaMu.Unlock()
	batch := replica.Batch[*control.Content]{Send: func(some []*control.Content) error { return stream.Send(&control.Contents{Contents: some}) }}
	if err := s.replica.Read(wants, func(c *control.Content) error { return batch.Add(replica.Keep(c), len(c.GetData())) }); err != nil {
		return err
	}
	return batch.Flush()
}

// Write makes the helper's edits.
func (s *Server) Write(stream control.Copies_WriteServer) error {
	s.replicaMu.Lock()
	defer s.replicaMu.Unlock()
	w := s.replica.Write()
	err := wire.Each(stream.Recv, func(some *control.Edits) error {
		for _, edit := range some.GetEdits() {
			w.Put(edit)
		}
		return nil
	})
	stamps, failure := w.Close(err == nil)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(stamps, replica.ChunkSize/8) {
		if err := stream.Send(&control.Written{Stamps: some}); err != nil {
			return err
		}
	}
	if failure != nil {
		return stream.Send(&control.Written{Error: strings.ToValidUTF8(failure.Error(), "?")})
	}
	return nil
}
