// Package realmodel tries Plait on a real model behind llama.cpp's server. It has
// only tests. Those that need the server have the build tag realmodel, and
// .ci/real-model starts one for them:
//
//	.ci/real-model                                              # whole agent runs
//	.ci/real-model -run 'BFCL|Rounds' -timeout 3h -bfcl FOLDER  # the benchmark
//
// With LLAMACPP_BASE_URL set, they use that server and its model instead.
package realmodel
