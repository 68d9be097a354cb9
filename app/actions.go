package app

import (
	"context"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/app/link"
	"github.com/fend-dev/fend/app/menu"
	"github.com/fend-dev/fend/internal/browser"
	"github.com/fend-dev/fend/internal/reach"
)

// actionTime allows for a sandbox that is slow to stop, and for typing a password.
const actionTime = 3 * time.Minute

var failures = map[menu.Verb]string{
	menu.SetMode:        "Could Not Change the Network Mode",
	menu.AllowHost:      "Could Not Allow the Host",
	menu.OpenPort:       "Could Not Open the Port",
	menu.RevokeSecret:   "Could Not Revoke the Secret",
	menu.Pause:          "Could Not Pause the Sandbox",
	menu.Resume:         "Could Not Resume the Sandbox",
	menu.Stop:           "Could Not Stop the Sandbox",
	menu.ShowViewer:     "Could Not Open the Log Viewer",
	menu.ShowChanges:    "Could Not Show the Changes",
	menu.Discard:        "Could Not Discard the Changes",
	menu.Undo:           "Could Not Undo All of the Command",
	menu.Answer:         "Could Not Send the Answer",
	menu.StartHelper:    "Could Not Start the Helper",
	menu.EnableLogin:    "Could Not Turn On Start at Login",
	menu.DisableLogin:   "Could Not Turn Off Start at Login",
	menu.InstallCommand: "Could Not Put fend on the PATH",
}

func (a *app) attempt(ctx context.Context, action menu.Action) *menu.Failure {
	ctx, cancel := context.WithTimeout(ctx, actionTime)
	defer cancel()
	if err := a.perform(ctx, action); err != nil {
		return link.Explain(failures[action.Verb], err)
	}
	return nil
}

func (a *app) perform(ctx context.Context, action menu.Action) error {
	switch action.Verb {
	case menu.OpenPort:
		return browser.Open(action.Object)
	case menu.Answer:
		return a.answer(ctx, action)
	case menu.EnableLogin:
		return a.enableLogin(ctx)
	case menu.InstallCommand:
		return a.command.Create(ctx)
	case menu.DisableLogin:
		if err := a.disableLogin(ctx); err != nil {
			return err
		}
		// Unregistering also stops an idle helper. The menu needs one, so start another.
		action.Verb = menu.StartHelper
	}
	return reach.Call(ctx, a.paths, func(helper *api.Client) error { return a.call(ctx, helper, action) })
}

func (a *app) call(ctx context.Context, helper *api.Client, action menu.Action) (err error) {
	caller := link.Caller(action.Project)
	switch action.Verb {
	case menu.StartHelper:
		_, err = helper.Status(ctx, &api.StatusRequest{Caller: caller})
	case menu.SetMode:
		_, err = helper.UpdatePolicy(ctx, &api.UpdatePolicyRequest{Caller: caller, Mode: action.Object})
	case menu.AllowHost:
		// The list may have changed just before the click, so tell the user which host was allowed.
		if _, err = helper.UpdatePolicy(ctx, &api.UpdatePolicyRequest{Caller: caller, Allow: []string{action.Object}}); err == nil {
			a.notify(ctx, "fend allowed a host", action.Object+"\nTo undo that, run `fend net remove` with it in the project.")
		}
	case menu.RevokeSecret:
		_, err = helper.RevokeSecret(ctx, &api.RevokeSecretRequest{Caller: caller, Name: action.Object})
	case menu.Pause:
		_, err = helper.Pause(ctx, &api.PauseRequest{Caller: caller})
	case menu.Resume:
		_, err = helper.Resume(ctx, &api.ResumeRequest{Caller: caller})
	case menu.Stop:
		_, err = helper.Stop(ctx, &api.StopRequest{Caller: caller})
	case menu.ShowViewer:
		err = openViewer(ctx, helper, &api.OpenViewerRequest{Project: action.Project, View: action.Object})
	case menu.ShowChanges:
		err = openViewer(ctx, helper, &api.OpenViewerRequest{Project: action.Project, View: menu.CommandsView, ChangesId: action.Object})
	case menu.Discard:
		err = a.discard(ctx, helper, action)
	case menu.Undo:
		err = a.undo(ctx, helper, action)
	}
	return err
}

func openViewer(ctx context.Context, helper *api.Client, request *api.OpenViewerRequest) error {
	request.Caller = link.Caller("")
	viewer, err := helper.OpenViewer(ctx, request)
	if err != nil {
		return err
	}
	return browser.Open(viewer.GetLaunchUrl())
}

// answer never starts a helper, because a question does not outlive the helper that asked it.
func (a *app) answer(ctx context.Context, action menu.Action) error {
	helper, err := api.Dial(ctx, a.paths)
	if err != nil {
		return err
	}
	defer helper.Close()
	reply, err := helper.Answer(ctx, &api.AnswerRequest{Id: action.Object, Answer: action.Answer})
	if err == nil && !reply.GetAccepted() && action.Answer != api.AnswerRequest_ANSWER_DENY {
		a.notify(ctx, "Your answer came too late", "The question had been settled already.")
	}
	return err
}
