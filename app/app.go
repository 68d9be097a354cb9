// Package app is the menu-bar program. It joins the helper's state (link) to the
// menu that follows from it (menu, tray), and to dialogs and notifications
// (desktop). Start with [Main].
package app

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/app/desktop"
	"github.com/fend-dev/fend/app/link"
	"github.com/fend-dev/fend/app/menu"
	"github.com/fend-dev/fend/app/tray"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/service"
)

const (
	notifyTime = 10 * time.Second
	// panelTime is how long a panel may take to start after the app, at login.
	panelTime = 15 * time.Second
)

// An app has one event loop, and only that loop touches its state. Anything that blocks runs as a
// task, in its own goroutine.
type app struct {
	paths    api.Paths
	programs programs.Dir
	lock     appLock
	session  *desktop.Session
	login    service.LoginItem
	command  service.PathLink
	logger   *slog.Logger

	state menu.State
	asker asker
	tasks sync.WaitGroup
	// results carries the functions that tasks want the loop to run.
	results chan func()
}

// run returns when the user quits or ctx ends, and leaves the helper running.
func (a *app) run(ctx context.Context, icon *tray.Tray) {
	defer a.tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	helper := link.To(a.paths)
	firstLaunch := a.programs.InBundle() && a.lock.isFirstLaunch()
	a.tasks.Go(func() {
		if firstLaunch {
			a.report(ctx, a.attempt(ctx, menu.Action{Verb: menu.EnableLogin}))
		}
		a.report(ctx, a.attempt(ctx, menu.Action{Verb: menu.StartHelper}))
		helper.Follow(ctx)
	})
	a.tasks.Go(func() { a.checkTray(ctx) })
	a.readHost()
	// An app that runs from its disk image cannot register anything, so this does not count as its first launch.
	if firstLaunch && service.CheckLasting(a.programs.MenuBar()) == nil {
		a.lock.endFirstLaunch()
		if a.state.OffersCommand {
			a.offerCommand(ctx)
		}
	}

	blocks := menu.NewBlocks(time.Now())
	var reviewAgain <-chan time.Time
	for {
		icon.Show(menu.Build(a.state))
		select {
		case <-ctx.Done():
			return
		case <-a.session.Ended():
			return
		case action := <-icon.Clicks():
			if action.Verb == menu.Quit {
				return
			}
			a.act(ctx, action)
		case a.state.Helper = <-helper.Updates():
		case apply := <-a.results:
			apply()
		case <-reviewAgain:
		}
		a.ask(ctx)
		news, wait := blocks.Review(a.state.Helper, time.Now())
		if news != nil {
			a.tasks.Go(func() { a.notify(ctx, news.Title, news.Text) })
		}
		if reviewAgain = nil; wait > 0 {
			reviewAgain = time.After(wait)
		}
	}
}

func (a *app) readHost() {
	a.state.StartsAtLogin, a.state.OffersCommand = a.login.Enabled(), a.command.Missing()
}

// inLoop has the event loop run apply. A task changes the state only in this way.
func (a *app) inLoop(ctx context.Context, apply func()) {
	select {
	case a.results <- apply:
	case <-ctx.Done():
	}
}

func (a *app) act(ctx context.Context, action menu.Action) {
	a.state.Failure = nil
	if action.Verb != menu.Dismiss {
		a.tasks.Go(func() { a.report(ctx, a.attempt(ctx, action)) })
	}
}

// report ends an action. A failure stays in the menu, since a notification may never show.
func (a *app) report(ctx context.Context, failure *menu.Failure) {
	a.inLoop(ctx, func() {
		a.readHost()
		if failure != nil {
			a.state.Failure = failure
			a.tasks.Go(func() { a.notify(ctx, failure.What, failure.Cause+"\n"+failure.Remedy) })
		}
	})
}

func (a *app) notify(ctx context.Context, title, text string) {
	limited, cancel := context.WithTimeout(ctx, notifyTime)
	defer cancel()
	if err := a.session.Notify(limited, title, safetext.Lines(strings.TrimSpace(text), 300)); err != nil && ctx.Err() == nil {
		a.logger.Warn("notification not shown", "title", title, "error", err)
	}
}

// checkTray explains a missing icon: at once on stderr, and in a notification if it is still missing
// after panelTime.
func (a *app) checkTray(ctx context.Context) {
	err := a.session.CheckTray(ctx)
	if err == nil || ctx.Err() != nil {
		return
	}
	printError(err)
	select {
	case <-ctx.Done():
	case <-time.After(panelTime):
		if err := a.session.CheckTray(ctx); err != nil {
			a.notify(ctx, "fend is running without an icon", err.Error()+"\n"+hint.Of(err))
		}
	}
}
