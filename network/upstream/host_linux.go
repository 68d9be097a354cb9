package upstream

const unreachableRemedy = ""

func systemProxy() proxySettings { return proxySettings{} }

func hostStore() rootStore {
	bundles := []string{
		"/etc/ssl/certs/ca-certificates.crt",                // Debian, Arch, Alpine, NixOS
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", // Fedora
		"/etc/pki/tls/certs/ca-bundle.crt",                  // older Red Hat
		"/etc/ssl/ca-bundle.pem",                            // SUSE
		"/etc/ssl/cert.pem",
	}
	return rootStore{files: bundles, read: func() (public, added [][]byte) {
		for _, path := range bundles {
			if certs, err := readBundle(path); err == nil {
				return certs, nil
			}
		}
		return nil, nil
	}}
}
