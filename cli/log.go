package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/logformat"
	"github.com/fend-dev/fend/internal/units"
	"github.com/fend-dev/fend/internal/wire"
)

func (a *app) logCommand() *cobra.Command {
	var (
		request       api.LogRequest
		since         string
		asJSON, asCSV bool
	)
	cmd := &cobra.Command{Use: "log", Short: "Show where this project has connected, oldest first", Args: takes(0, 0)}
	f := cmd.Flags()
	f.BoolVar(&request.All, "all", false, "show every project's")
	f.StringVar(&since, "since", "", "only since `WHEN`: a duration such as 1h or 2d, a date, or an RFC 3339 time")
	f.StringVar(&request.Host, "host", "", "only calls to `HOST`, or to *.HOST")
	f.BoolVar(&request.Blocked, "blocked", false, "only blocked calls")
	f.Uint32Var(&request.Tail, "tail", 0, "only the last `N` rows")
	f.BoolVarP(&request.Follow, "follow", "f", false, "go on showing new rows")
	f.BoolVar(&asJSON, "json", false, "print one JSON object a line")
	f.BoolVar(&asCSV, "csv", false, "print CSV with a header")
	f.BoolVar(&request.Commands, "commands", false, "show the commands that were run instead")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		switch {
		case asJSON && asCSV:
			return usageError(cmd, errors.New("--json and --csv exclude each other"))
		case request.GetCommands() && (request.GetBlocked() || request.GetHost() != ""):
			return usageError(cmd, errors.New("--host and --blocked select calls, and do not go with --commands"))
		case f.Changed("tail") && request.GetTail() == 0:
			if !request.GetFollow() {
				return nil
			}
			request.Since = time.Now().UnixNano()
		case since != "":
			if request.Since, err = parseSince(since, time.Now()); err != nil {
				return err
			}
		}
		out := bufio.NewWriter(a.out)
		format := textLog(out, request.GetAll())
		if asJSON {
			format = logformat.JSON(out)
		} else if asCSV {
			format = logformat.CSV(out, request.GetCommands())
		}
		err = a.call(cmd.Context(), func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
			request.Caller = caller
			return untilInterrupt(ctx, func(ctx context.Context) error { return a.readLog(ctx, helper, &request, format, out) })
		})
		if err != nil {
			return err
		}
		return out.Flush()
	}
	return cmd
}

func (a *app) readLog(ctx context.Context, helper *api.Client, request *api.LogRequest, format logformat.Format, out *bufio.Writer) error {
	stream, err := helper.Log(ctx, request)
	if err != nil {
		return err
	}
	var rows int
	err = wire.Each(stream.Recv, func(response *api.LogResponse) error {
		var err error
		switch {
		case response.GetCall() != nil:
			err = format.Call(response.GetCall())
		case response.GetCommand() != nil:
			err = format.Command(response.GetCommand())
		default:
			a.say.notices(response.GetNotice())
			return nil
		}
		if rows++; err != nil || !request.GetFollow() {
			return err
		}
		return out.Flush()
	})
	if err == nil && rows == 0 && a.say.terminal {
		a.say.notef("nothing in the log matches")
	}
	return err
}

// parseSince returns Unix time in nanoseconds.
func parseSince(text string, now time.Time) (int64, error) {
	if ago, err := units.ParseDuration(text); err == nil {
		return unixNano(now.Add(-ago)), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return unixNano(at), nil
		}
	}
	return 0, hint.Wrap(fmt.Errorf("--since %q is neither a duration nor a time", text), "write it as 90s, 1h, 2d or 2026-12-25")
}

// unixNano clamps a time to what an int64 holds. It never returns 0, which means "any time".
func unixNano(at time.Time) int64 { return max(int64(at.Sub(time.Unix(0, 0))), 1) }
