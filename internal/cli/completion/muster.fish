complete -c muster -f -a '(COMP_LINE=(commandline -cp | string collect) MUSTER_DESCRIBE=1 muster)'
