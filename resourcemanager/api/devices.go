package api

import "strings"

// EnvGPUs is where CUDA looks for the devices that it may use.
const EnvGPUs = "CUDA_VISIBLE_DEVICES"

// DevicesVariable names the variable that lists a program's devices of one kind.
func DevicesVariable(kind string) string {
	return "BOBBIN_DEVICES_" + strings.ToUpper(strings.NewReplacer("-", "_", ".", "_", "/", "_").Replace(kind))
}

// DeviceVariables tells a program its devices. An empty list matters too: CUDA reads a missing one as "all".
func DeviceVariables(kind string, ids []string) map[string]string {
	list := strings.Join(ids, ",")
	env := map[string]string{DevicesVariable(kind): list}
	if kind == "gpu" {
		env[EnvGPUs] = list
	}
	return env
}
