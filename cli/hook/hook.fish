# In ~/.config/fish/config.fish: fend hook fish | source
function _fend_refresh --on-event fish_preexec
    set -l shims @SHIMS@
    # Version managers put their own folder in front.
    if test "$PATH[1]" != $shims
        while set -l at (contains --index -- $shims $PATH)
            set -e PATH[$at]
        end
        set -gx PATH $shims $PATH
    end
    set -gx FEND_SHELL_EXPORTS (set --export --names)
    # Variables that the line assigns to are meant for its commands, and cross.
    set -gx FEND_SHELL_TYPED (string match --all --regex -- '(?<![^\s;&|(])[A-Za-z_]\w*(?==)' "$argv")
    # Without this, a line that assigns nothing would leave the status of `string match`.
    return 0
end
_fend_refresh
