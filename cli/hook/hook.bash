# In ~/.bashrc: eval "$(fend hook bash)"
_fend_refresh() {
  local status=$? shims=@SHIMS@ rest=":$PATH:"
  # Version managers put their own folder in front.
  if [[ $PATH != "$shims":* ]]; then
    rest=${rest//":$shims:"/:}
    PATH=$shims${rest%:}
  fi
  # So that `fend on` in another window counts here too.
  hash -d @TOOLS@ 2>/dev/null || :
  FEND_SHELL_EXPORTS=$(compgen -e)
  export FEND_SHELL_EXPORTS
  return "$status"
}
fend() {
  command fend "$@"
  local status=$?
  case ${1-} in on | off) _fend_refresh || : ;; esac
  return "$status"
}
if [[ ${PROMPT_COMMAND[*]-} != *_fend_refresh* ]]; then
  PROMPT_COMMAND=${PROMPT_COMMAND:+$PROMPT_COMMAND$'\n'}_fend_refresh
fi
_fend_refresh || :
