package docker

// On macOS the engine is in a virtual machine, which would not see a mount.

func pin(source, _ string) (string, error) { return source, nil }

func unpin(string) {}
