package changes

import (
	"errors"
	"fmt"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/files/diff"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

const (
	// A file's diff is cut to fileLines and fileBytes. A page of a review ends
	// with the file that reaches one of the other bounds.
	fileLines, fileBytes            = 3000, 256 << 10
	pageFiles, pageLines, pageBytes = 100, 5000, 1 << 20
	maxSentence                     = 400
)

// review implements [Service.Review] for one project's history.
func review(store *history.Store, req *api.ReviewRequest) (*api.ReviewResponse, error) {
	part, known := map[string]history.State{"": "", "held": history.Held, "landed": history.Applied}[req.GetPart()]
	if !known {
		return nil, hint.Wrap(fmt.Errorf("a command's changes have no part %.40q", req.GetPart()), "use held or landed")
	}
	if req.GetId() == "" {
		return nil, hint.Wrap(errors.New("a review needs the id of a command's changes"), facts.ListChanges)
	}
	review, err := store.Review(req.GetId(), part)
	if err != nil {
		return nil, err
	}
	response := &api.ReviewResponse{
		Command: &api.ChangeSet{
			Id: review.ID, Time: review.Time.UnixNano(), Command: review.Command, Running: review.Running,
			Incomplete: safetext.Line(review.Incomplete, maxSentence),
		},
		Part: "landed", Digest: review.Digest, HeadMoved: safetext.Line(review.HeadMoved, maxSentence), Undoes: review.Undoes,
		HeldCount: uint32(review.HeldCount), LandedCount: uint32(review.OtherCount),
	}
	if review.Part == history.Held {
		response.Part = "held"
	}
	for _, e := range review.Entries {
		if review.IsReady(e) {
			response.ReadyCount++
		} else if e.State == review.Part {
			response.SkippedCount++
		}
	}
	if !req.GetNoFiles() {
		response.Files = diffsOf(review, review.Entries[min(int(req.GetSkip()), len(review.Entries)):])
	}
	return response, nil
}

func diffsOf(review *history.Review, entries []history.Entry) (files []*api.FileDiff) {
	var lines, size int
	for _, e := range entries {
		if len(files) == pageFiles || lines >= pageLines || size >= pageBytes {
			break
		}
		excerpt := review.Excerpt(e, fileLines, fileBytes)
		file := &api.FileDiff{
			Entry: int32(e.N), Path: diff.Name(string(e.Path)), Change: e.Change(), State: string(e.State), Folder: e.IsFolder(),
			Reason: safetext.Line(e.Reason, maxSentence), Skipped: safetext.Line(review.Skipped[e.N], maxSentence),
			Remarks: excerpt.Remarks, Hunks: excerpt.Hunks, Partial: excerpt.Partial, Escaped: excerpt.Escaped, Special: excerpt.Special,
		}
		files = append(files, file)
		lines += strings.Count(file.GetHunks(), "\n")
		size += len(file.GetHunks()) + len(file.GetPath()) + len(strings.Join(file.GetRemarks(), ""))
	}
	return files
}
