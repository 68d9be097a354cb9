package cli

import (
	"encoding/csv"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/safetext"
)

// A logRow is a struct whose JSON names are also its CSV columns.
type logRow interface {
	// text returns the time and the project, and the rest as people read it.
	text() (at logTime, project, rest string)
}

type logTime int64

func (t logTime) String() string {
	return time.Unix(0, int64(t)).UTC().Format("2006-01-02T15:04:05.000Z")
}

func (t logTime) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

type callRow struct {
	Time          logTime `json:"time"`
	Project       string  `json:"project"`
	Command       string  `json:"command"`
	Process       string  `json:"process"`
	Package       string  `json:"package"`
	Protocol      string  `json:"protocol"`
	Host          string  `json:"host"`
	Address       string  `json:"address"`
	Port          uint32  `json:"port"`
	Verdict       string  `json:"verdict"`
	Rule          string  `json:"rule"`
	BytesSent     int64   `json:"bytes_sent"`
	BytesReceived int64   `json:"bytes_received"`
	DurationMS    int64   `json:"duration_ms"`
	Count         int64   `json:"count"`
	Secret        string  `json:"secret"`
}

func newCallRow(c *api.Call) callRow {
	return callRow{
		logTime(c.GetTime()), c.GetProject(), c.GetCommand(), c.GetProcess(), c.GetPackage(), c.GetProtocol(), c.GetHost(),
		c.GetAddress(), c.GetPort(), c.GetVerdict(), c.GetRule(), c.GetBytesSent(), c.GetBytesReceived(), c.GetDurationMs(), c.GetCount(),
		c.GetSecret(),
	}
}

func (r callRow) text() (logTime, string, string) {
	detail := r.Rule
	if r.BytesSent+r.BytesReceived > 0 {
		detail += fmt.Sprintf(", %s out, %s in", byteCount(r.BytesSent), byteCount(r.BytesReceived))
	}
	if r.Count > 1 {
		detail += fmt.Sprintf(", %d times", r.Count)
	}
	who := actor(r.Package, r.Process)
	if r.Command != "" {
		who += " in " + safetext.Line(r.Command, 40)
	}
	return r.Time, r.Project, fmt.Sprintf("%-7s  %-3s  %-28s  %s  [%s]", r.Verdict, r.Protocol, endpoint(r.Host, r.Port), who, detail)
}

type commandRow struct {
	Time       logTime `json:"time"`
	Project    string  `json:"project"`
	Command    string  `json:"command"`
	Install    bool    `json:"install"`
	Network    string  `json:"network"`
	Status     *int32  `json:"status"`
	DurationMS int64   `json:"duration_ms"`
}

func newCommandRow(c *api.Command) commandRow {
	return commandRow{logTime(c.GetTime()), c.GetProject(), c.GetCommand(), c.GetInstall(), c.GetNetwork(), c.Status, c.GetDurationMs()}
}

func (r commandRow) text() (logTime, string, string) {
	end := "unfinished"
	if r.Status != nil {
		end = fmt.Sprintf("status %d after %v", *r.Status, time.Duration(r.DurationMS)*time.Millisecond)
	}
	return r.Time, r.Project, fmt.Sprintf("%s  [%s, network %s]", r.Command, end, r.Network)
}

// A logFormat writes one row.
type logFormat func(logRow) error

func textLog(to io.Writer, withProject bool) logFormat {
	return func(row logRow) error {
		at, project, rest := row.text()
		if withProject {
			rest = project + "  " + rest
		}
		_, err := fmt.Fprintf(to, "%s  %s\n", time.Unix(0, int64(at)).Format(time.DateTime), safe(rest))
		return err
	}
}

func jsonLog(to io.Writer) logFormat {
	return func(row logRow) error { return writeJSON(to, row) }
}

func csvLog(to io.Writer, commands bool) logFormat {
	out := csv.NewWriter(to)
	write := func(cells []string) error { return out.WriteAll([][]string{cells}) }
	columns := reflect.TypeFor[callRow]()
	if commands {
		columns = reflect.TypeFor[commandRow]()
	}
	var header []string
	for field := range columns.Fields() {
		header = append(header, field.Tag.Get("json"))
	}
	_ = write(header) // a writer that has failed fails again
	return func(row logRow) error {
		var cells []string
		for _, value := range reflect.ValueOf(row).Fields() {
			cells = append(cells, csvCell(reflect.Indirect(value)))
		}
		return write(cells)
	}
}

// csvCell keeps a spreadsheet from taking text for a formula.
func csvCell(value reflect.Value) string {
	if !value.IsValid() {
		return ""
	}
	text := safe(fmt.Sprint(value.Interface()))
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}
	return text
}
