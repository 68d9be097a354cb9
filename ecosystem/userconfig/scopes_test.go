package userconfig

import "testing"

func TestAScopeIsItsOwnOnlyInItsRegistry(t *testing.T) {
	r := Registry{Default: "https://a.example.test/public/", Scopes: map[string]string{
		"@near": "https://a.example.test/", "@far": "https://b.example.test/api/packages/npm/",
		"@same": "https://a.example.test/public", "@local": "http://127.0.0.1:4873/",
	}}
	for download, want := range map[[2]string]bool{
		{"@near/x", "https://a.example.test:443/@near/x/-/x-1.0.0.tgz"}:    true,
		{"@near/x", "https://a.example.test/public/@near/x/-/x-1.0.0.tgz"}: false,
		{"@same/x", "https://a.example.test/public/@same%2fx"}:             true,
		{"@far/x", "https://b.example.test/api/projects/7/x-1.0.0.tgz"}:    true,
		{"@far/x", "https://a.example.test/public/@far%2fx"}:               false,
		{"@far/x", "https://b.example.test:8443/api/packages/npm/"}:        false,
		{"@local/x", "https://localhost:4873/@local/x/-/x-1.0.0.tgz"}:      true,
		{"@other/x", "https://a.example.test/public/@other%2fx"}:           false,
	} {
		if got := r.ServesOwnScope(download[0], download[1]); got != want {
			t.Errorf("%v: %v, want %v", download, got, want)
		}
	}
}
