package embedded

import (
	"time"

	servercluster "go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	dc "go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/primitives"
)

const clusterName = "active"

func clusterConfig(address string, store *store) *config.Config {
	local := config.Service{RPC: config.RPC{BindOnIP: loopback}}
	return &config.Config{
		Persistence: config.Persistence{
			DefaultStore:    "main",
			VisibilityStore: "visibility",
			// SQLite has one writer, so more shards would only add queues to poll.
			NumHistoryShards: 1,
			DataStores: map[string]config.DataStore{
				"main":       {SQL: store.main.config},
				"visibility": {SQL: store.visibility.config},
			},
		},
		ClusterMetadata: &servercluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]servercluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: address},
			},
		},
		Services: map[string]config.Service{
			string(primitives.FrontendService): local,
			string(primitives.HistoryService):  local,
			string(primitives.MatchingService): local,
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		PublicClient:        config.PublicClient{HostPort: address},
	}
}

// settings fit Temporal, whose defaults suit a long-lived cluster with many
// tenants, to one user and a process that may live for half a second.
func settings() dc.StaticClient {
	const unlimited = 1_000_000
	return dc.StaticClient{
		dc.EnableServerVersionCheck.Key(): false,

		// Features that Plait uses.
		dc.EnableActivityEagerExecution.Key():          true,
		dc.EnableEagerWorkflowStart.Key():              true,
		dc.FrontendEnableUpdateWorkflowExecution.Key(): true,
		dc.EnableCancelActivityWorkerCommand.Key():     true,
		dc.WorkerCommandsEnabled.Key():                 true,

		// Without the worker service, these are done in place or refused.
		dc.EnableParentClosePolicyWorker.Key():        false,
		dc.EnableCHASMSchedulerCreation.Key():         true,
		dc.CHASMSchedulerCreationRolloutPercent.Key(): 100,
		dc.FrontendEnableBatcher.Key():                false,

		// There is no other tenant to protect.
		dc.FrontendRPS.Key():                                            unlimited,
		dc.FrontendMaxNamespaceRPSPerInstance.Key():                     unlimited,
		dc.FrontendMaxNamespaceVisibilityRPSPerInstance.Key():           unlimited,
		dc.FrontendMaxConcurrentLongRunningRequestsPerInstance.Key():    unlimited,
		dc.HistoryRPS.Key():                                             unlimited,
		dc.MatchingRPS.Key():                                            unlimited,
		dc.AdminMatchingNamespaceToPartitionDispatchRate.Key():          unlimited,
		dc.AdminMatchingNamespaceTaskqueueToPartitionDispatchRate.Key(): unlimited,
		dc.FrontendPersistenceMaxQPS.Key():                              unlimited,
		dc.HistoryPersistenceMaxQPS.Key():                               unlimited,
		dc.MatchingPersistenceMaxQPS.Key():                              unlimited,
		dc.VisibilityPersistenceMaxReadQPS.Key():                        unlimited,
		dc.VisibilityPersistenceMaxWriteQPS.Key():                       unlimited,
		dc.MaxBufferedQueryCount.Key():                                  1000,
		dc.WorkflowExecutionMaxInFlightUpdates.Key():                    1000,
		dc.WorkflowIdReuseMinimalInterval.Key():                         time.Duration(0),

		// Past this many results in one workflow task, Temporal fails the task.
		dc.MaximumBufferedEventsBatch.Key(): 1000,

		// Dispatch at once.
		dc.TransferProcessorMaxPollRPS.Key():         unlimited,
		dc.TimerProcessorMaxPollRPS.Key():            1000,
		dc.VisibilityProcessorMaxPollRPS.Key():       1000,
		dc.OutboundProcessorMaxPollRPS.Key():         1000,
		dc.TimerProcessorMaxTimeShift.Key():          10 * time.Millisecond,
		dc.MatchingNumTaskqueueReadPartitions.Key():  1,
		dc.MatchingNumTaskqueueWritePartitions.Key(): 1,
		// With so short a time shift, the timer queue would take itself for stuck, and commit a checkpoint, many times a second.
		dc.QueueReaderStuckCriticalAttempts.Key(): 0,
		// A follower of an idle run asks again this often; see pacePolls. Temporal's own calls time out at 30 s.
		dc.HistoryLongPollExpirationInterval.Key(): 28 * time.Second,

		// Finished tasks are deleted at these intervals. At the default of 30 s,
		// every short-lived host would redo the tasks of all the hosts before it.
		dc.TransferProcessorUpdateAckInterval.Key():   250 * time.Millisecond,
		dc.TimerProcessorUpdateAckInterval.Key():      250 * time.Millisecond,
		dc.OutboundProcessorUpdateAckInterval.Key():   time.Second,
		dc.VisibilityProcessorUpdateAckInterval.Key(): 50 * time.Millisecond,

		// Stopping need not visit each cached workflow: the gate has ended all calls.
		dc.ShardFinalizerTimeout.Key(): time.Duration(0),

		// Memory.
		dc.TransferProcessorSchedulerWorkerCount.Key():    64,
		dc.TimerProcessorSchedulerWorkerCount.Key():       16,
		dc.VisibilityProcessorSchedulerWorkerCount.Key():  4,
		dc.MemoryTimerProcessorSchedulerWorkerCount.Key(): 4,
		dc.HistoryCacheHostLevelMaxSize.Key():             4096,

		// Statistics, which nothing reads.
		dc.ExternalPayloadsEnabled.Key():                   false,
		dc.PersistenceHealthSignalMetricsEnabled.Key():     false,
		dc.PersistenceHealthSignalAggregationEnabled.Key(): false,
		dc.HistoryHealthSignalMetricsEnabled.Key():         false,
	}
}
