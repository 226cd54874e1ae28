#compdef muster
_muster() {
  local -a choices
  choices=(${(f)"$(COMP_LINE="${words[1,CURRENT-1]} $QIPREFIX$PREFIX" MUSTER_DESCRIBE=1 muster)"})
  choices=("${(@)${(@)${(@)choices//\\/\\\\}//:/\\:}/$'\t'/:}")
  _describe muster choices
}
if [[ $funcstack[1] == _muster ]]; then
  _muster
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
  compdef _muster muster
fi
