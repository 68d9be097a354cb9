package calllog

import (
	"maps"
	"time"
)

// Retention is how long rows are kept.
type Retention struct {
	// Default is for the projects that are not in Projects. Zero sets no limit.
	Default time.Duration
	// Projects has the times of single projects. None is zero.
	Projects map[string]time.Duration
}

// SetRetention changes how long rows are kept, and deletes those that are older.
func (l *Log) SetRetention(r Retention) {
	projects := map[string]time.Duration{}
	for name, d := range r.Projects {
		projects[boundProject(name)] = d
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if r.Default != l.retention.Default || !maps.Equal(projects, l.retention.Projects) {
		l.retention, l.trimDue = Retention{r.Default, projects}, true
		signal(l.wake)
	}
}

// expiry returns the first key that is still kept of project.
func (r Retention) expiry(project string, now time.Time) key {
	d, own := r.Projects[project]
	if !own {
		d = r.Default
	}
	if d <= 0 {
		return key{}
	}
	return keyOf(now.Add(-d), 0)
}

// expiry returns the first key that any project still keeps. The caller holds mu.
func (l *Log) expiry() key {
	longest := l.retention.Default
	if longest <= 0 {
		return key{}
	}
	for _, d := range l.retention.Projects {
		longest = max(longest, d)
	}
	return keyOf(l.now().Add(-longest), 0)
}
