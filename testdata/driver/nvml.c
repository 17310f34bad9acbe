// A fake libnvidia-ml.so.1. It is compiled against the nvml.h in go-nvml, so its
// signatures are the real ones. In the rules a GPU is its index, and a MIG slice is INDEX.SLOT.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <math.h>
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rules.h"

enum { MOST = 256, SLOTS = 9 };
static char names[MOST][SLOTS][8]; // a handle points at its name

__attribute__((constructor)) static void name_handles(void) {
  for (int gpu = 0; gpu < MOST; gpu++)
    for (int slot = 0; slot < SLOTS; slot++) sprintf(names[gpu][slot], slot ? "%d.%d" : "%d", gpu, slot - 1);
}

#define NAME(device) ((const char *)(device).handle)
#define CHECK(...)                                        \
  answer a = call(NVML_ERROR_NOT_SUPPORTED, __VA_ARGS__); \
  if (a.code) return (nvmlReturn_t)a.code
#define ASK CHECK("%s %s", __func__, NAME(d))
#define ASK1(x) CHECK("%s %s %d", __func__, NAME(d), (int)(x))
#define ASK2(x, y) CHECK("%s %s %d %d", __func__, NAME(d), (int)(x), (int)(y))
#define VERSION(wanted) \
  if (out->version != (wanted)) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH

#define NUMBER(name, type)                              \
  EXPORT nvmlReturn_t name(nvmlDevice_t d, type *out) { \
    ASK;                                                \
    *out = (type)a.n[0];                                \
    return NVML_SUCCESS;                                \
  }
#define PAIR(name, type)                                       \
  EXPORT nvmlReturn_t name(nvmlDevice_t d, type *x, type *y) { \
    ASK;                                                       \
    *x = (type)a.n[0];                                         \
    *y = (type)a.n[1];                                         \
    return NVML_SUCCESS;                                       \
  }
#define WITH(name, argument, type)                                  \
  EXPORT nvmlReturn_t name(nvmlDevice_t d, argument x, type *out) { \
    ASK1(x);                                                        \
    *out = (type)a.n[0];                                            \
    return NVML_SUCCESS;                                            \
  }
// strncpy leaves a long text unterminated, as a driver may.
#define TEXT(name)                                                     \
  EXPORT nvmlReturn_t name(nvmlDevice_t d, char *out, unsigned size) { \
    ASK;                                                               \
    strncpy(out, a.text, size);                                        \
    return NVML_SUCCESS;                                               \
  }

EXPORT nvmlReturn_t nvmlInit_v2(void) {
#ifdef STUB
  puts("WARNING: this is a stub library, for linking only");
  fflush(stdout);
  return NVML_ERROR_DRIVER_NOT_LOADED;
#endif
  return (nvmlReturn_t)call(0, "nvmlInit_v2").code;
}

EXPORT nvmlReturn_t nvmlSystemGetDriverVersion(char *out, unsigned size) {
  CHECK("%s", __func__);
  strncpy(out, a.text, size);
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *out) {
  CHECK("%s", __func__);
  *out = (unsigned)a.n[0];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *out) {
  out->handle = (void *)names[index][0];
  return (nvmlReturn_t)call(0, "%s %u", __func__, index).code;
}

EXPORT nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t d, unsigned slot, nvmlDevice_t *out) {
  ASK1(slot);
  out->handle = (void *)names[atoi(NAME(d))][slot + 1];
  return NVML_SUCCESS;
}

TEXT(nvmlDeviceGetName)
TEXT(nvmlDeviceGetUUID)
TEXT(nvmlDeviceGetSerial)
TEXT(nvmlDeviceGetVbiosVersion)
TEXT(nvmlDeviceGetBoardPartNumber)
TEXT(nvmlDeviceGetInforomImageVersion)

NUMBER(nvmlDeviceGetMinorNumber, unsigned)
NUMBER(nvmlDeviceGetModuleId, unsigned)
NUMBER(nvmlDeviceGetPersistenceMode, nvmlEnableState_t)
NUMBER(nvmlDeviceGetComputeMode, nvmlComputeMode_t)
NUMBER(nvmlDeviceGetEnforcedPowerLimit, unsigned)
NUMBER(nvmlDeviceGetPowerManagementDefaultLimit, unsigned)
NUMBER(nvmlDeviceGetMaxPcieLinkGeneration, unsigned)
NUMBER(nvmlDeviceGetMaxPcieLinkWidth, unsigned)
NUMBER(nvmlDeviceGetCurrPcieLinkGeneration, unsigned)
NUMBER(nvmlDeviceGetCurrPcieLinkWidth, unsigned)
NUMBER(nvmlDeviceGetPcieReplayCounter, unsigned)
NUMBER(nvmlDeviceGetPowerUsage, unsigned)
NUMBER(nvmlDeviceGetTotalEnergyConsumption, unsigned long long)
NUMBER(nvmlDeviceGetFanSpeed, unsigned)
NUMBER(nvmlDeviceGetPerformanceState, nvmlPstates_t)
NUMBER(nvmlDeviceGetCurrentClocksEventReasons, unsigned long long)
NUMBER(nvmlDeviceGetCurrentClocksThrottleReasons, unsigned long long)
NUMBER(nvmlDeviceGetRetiredPagesPendingStatus, nvmlEnableState_t)
NUMBER(nvmlDeviceGetMaxMigDeviceCount, unsigned)
NUMBER(nvmlDeviceGetPowerManagementLimit, unsigned)
NUMBER(nvmlDeviceGetBusType, nvmlBusType_t)
NUMBER(nvmlDeviceGetVirtualizationMode, nvmlGpuVirtualizationMode_t)
NUMBER(nvmlDeviceGetNumGpuCores, unsigned)
NUMBER(nvmlDeviceGetMemoryBusWidth, unsigned)
NUMBER(nvmlDeviceGetDisplayActive, nvmlEnableState_t)
NUMBER(nvmlDeviceGetNumaNodeId, unsigned)
NUMBER(nvmlDeviceGetGpuInstanceId, unsigned)
NUMBER(nvmlDeviceGetComputeInstanceId, unsigned)

PAIR(nvmlDeviceGetCudaComputeCapability, int)
PAIR(nvmlDeviceGetMigMode, unsigned)
PAIR(nvmlDeviceGetEccMode, nvmlEnableState_t)
PAIR(nvmlDeviceGetPowerManagementLimitConstraints, unsigned)
PAIR(nvmlDeviceGetEncoderUtilization, unsigned)
PAIR(nvmlDeviceGetDecoderUtilization, unsigned)

WITH(nvmlDeviceGetFanSpeed_v2, unsigned, unsigned)
WITH(nvmlDeviceGetClockInfo, nvmlClockType_t, unsigned)
WITH(nvmlDeviceGetApplicationsClock, nvmlClockType_t, unsigned)
WITH(nvmlDeviceGetMaxClockInfo, nvmlClockType_t, unsigned)
WITH(nvmlDeviceGetTemperature, nvmlTemperatureSensors_t, unsigned)
WITH(nvmlDeviceGetTemperatureThreshold, nvmlTemperatureThresholds_t, unsigned)
WITH(nvmlDeviceGetPcieThroughput, nvmlPcieUtilCounter_t, unsigned)
WITH(nvmlDeviceGetNvLinkState, unsigned, nvmlEnableState_t)
WITH(nvmlDeviceGetNvLinkVersion, unsigned, unsigned)
WITH(nvmlDeviceGetNvLinkRemoteDeviceType, unsigned, nvmlIntNvLinkDeviceType_t)

EXPORT nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t d, nvmlMemoryErrorType_t x, nvmlEccCounterType_t y,
                                                unsigned long long *out) {
  ASK2(x, y);
  *out = a.n[0];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetMemoryErrorCounter(nvmlDevice_t d, nvmlMemoryErrorType_t x, nvmlEccCounterType_t y,
                                                    nvmlMemoryLocation_t z, unsigned long long *out) {
  CHECK("%s %s %d %d %d", __func__, NAME(d), x, y, z);
  *out = a.n[0];
  return NVML_SUCCESS;
}

// The answer is "SUPPORTED LICENSED".
EXPORT nvmlReturn_t nvmlDeviceGetGridLicensableFeatures_v4(nvmlDevice_t d, nvmlGridLicensableFeatures_t *out) {
  ASK;
  out->isGridLicenseSupported = out->licensableFeaturesCount = a.n[0];
  out->gridLicensableFeatures[0].featureState = a.n[1];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlSystemGetConfComputeState(nvmlConfComputeSystemState_t *out) {
  CHECK("%s", __func__);
  out->ccFeature = a.n[0];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlSystemGetConfComputeGpusReadyState(unsigned *out) {
  CHECK("%s", __func__);
  *out = a.n[0];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetNvLinkErrorCounter(nvmlDevice_t d, unsigned x, nvmlNvLinkErrorCounter_t y,
                                                    unsigned long long *out) {
  ASK2(x, y);
  *out = a.n[0];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t d, nvmlDevice_t peer,
                                                        nvmlGpuTopologyLevel_t *out) {
  ASK1(atoi(NAME(peer)));
  *out = a.n[0];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t d, nvmlDevice_t peer, nvmlGpuP2PCapsIndex_t x,
                                           nvmlGpuP2PStatus_t *out) {
  ASK2(atoi(NAME(peer)), x);
  *out = a.n[0];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t d, nvmlPciInfo_t *out) {
  ASK;
  out->pciDeviceId = setting("pci_id");
  out->pciSubSystemId = setting("pci_subsystem_id");
  strncpy(out->busId, a.text, sizeof out->busId);
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t d, unsigned x, nvmlPciInfo_t *out) {
  ASK1(x);
  strncpy(out->busId, a.text, sizeof out->busId);
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t d, nvmlUtilization_t *out) {
  ASK;
  out->gpu = a.n[0];
  out->memory = a.n[1];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetAttributes_v2(nvmlDevice_t d, nvmlDeviceAttributes_t *out) {
  ASK;
  out->multiprocessorCount = a.n[0];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetGpuFabricInfo(nvmlDevice_t d, nvmlGpuFabricInfo_t *out) {
  ASK;
  out->state = a.n[0];
  out->status = a.n[1];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t d, nvmlTemperature_t *out) {
  VERSION(nvmlTemperature_v1);
  ASK1(out->sensorType);
  out->temperature = a.n[0];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t d, unsigned *w, unsigned *x, unsigned *y, unsigned *z) {
  ASK;
  *w = a.n[0];
  *x = a.n[1];
  *y = a.n[2];
  *z = a.n[3];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetEncoderStats(nvmlDevice_t d, unsigned *x, unsigned *y, unsigned *z) {
  ASK;
  *x = a.n[0];
  *y = a.n[1];
  *z = a.n[2];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t d, nvmlMemory_t *out) {
  ASK;
  out->total = a.n[0];
  out->free = a.n[1];
  out->used = a.n[2];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t d, nvmlMemory_v2_t *out) {
  VERSION(nvmlMemory_v2);
  ASK;
  *out =
      (nvmlMemory_v2_t){.version = nvmlMemory_v2, .total = a.n[0], .reserved = a.n[1], .free = a.n[2], .used = a.n[3]};
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetC2cModeInfoV(nvmlDevice_t d, nvmlC2cModeInfo_v1_t *out) {
  ASK;
  out->isC2cEnabled = a.n[0];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetMarginTemperature(nvmlDevice_t d, nvmlMarginTemperature_t *out) {
  VERSION(nvmlMarginTemperature_v1);
  ASK;
  out->marginTemperature = a.n[0];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetSramEccErrorStatus(nvmlDevice_t d, nvmlEccSramErrorStatus_t *out) {
  VERSION(nvmlEccSramErrorStatus_v1);
  ASK;
  out->bThresholdExceeded = a.n[0];
  return NVML_SUCCESS;
}

// These are newer than that header. The fabric's answer is "STATE STATUS MASK SUMMARY".
typedef struct {
  unsigned version, channel, multiprocessors;
} repair_status;
typedef struct {
  nvmlGpuFabricInfo_v2_t v2;
  unsigned char summary;
} fabric_v3;

EXPORT nvmlReturn_t nvmlDeviceGetUnrepairableMemoryFlag_v1(nvmlDevice_t d, unsigned *out) {
  ASK;
  *out = a.n[0];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetRepairStatus(nvmlDevice_t d, repair_status *out) {
  VERSION(sizeof *out | 1 << 24);
  ASK;
  out->channel = a.n[0];
  out->multiprocessors = a.n[1];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t d, nvmlGpuFabricInfoV_t *out) {
  int third = out->version == (sizeof(fabric_v3) | 3 << 24) && !setting("fabric_v2_only");
  if (!third) VERSION(nvmlGpuFabricInfo_v2);
  ASK;
  out->state = a.n[0];
  out->status = a.n[1];
  out->healthMask = a.n[2];
  if (third) ((fabric_v3 *)out)->summary = a.n[3];
  return NVML_SUCCESS;
}

// fill sets the bits of a list such as 0-3,8.
static void fill(unsigned long *words, unsigned size, char *list) {
  memset(words, 0, size * sizeof *words);
  for (char *at = list; *at; at += *at == ',') {
    unsigned long first = strtoul(at, &at, 10), last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
    for (; first <= last && first / 64 < size; first++) words[first / 64] |= 1ul << first % 64;
  }
}

EXPORT nvmlReturn_t nvmlDeviceGetCpuAffinity(nvmlDevice_t d, unsigned size, unsigned long *out) {
  ASK;
  fill(out, size, a.text);
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetMemoryAffinity(nvmlDevice_t d, unsigned size, unsigned long *out,
                                                nvmlAffinityScope_t x) {
  ASK1(x);
  fill(out, size, a.text);
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t d, int count, nvmlFieldValue_t *fields) {
  for (nvmlFieldValue_t *f = fields; f < fields + count; f++) {
    answer a = call(NVML_ERROR_NOT_SUPPORTED, "%s %s %u %u", __func__, NAME(d), f->fieldId, f->scopeId);
    f->nvmlReturn = a.code;
    f->valueType = a.text[0] == '-' ? NVML_VALUE_TYPE_SIGNED_INT : NVML_VALUE_TYPE_UNSIGNED_INT;
    f->value.ullVal = 0xdead00000000ull | (unsigned)a.n[0]; // only the typed part counts
    if (a.n[0] > 0xffffffffll) {
      f->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
      f->value.ullVal = a.n[0];
    }
  }
  return NVML_SUCCESS;
}

// A sample of the performance counters is its GPU, and the step in which it was taken.
// Its stamp and its counts of cycles stand where driver 580 has them.
struct nvmlGpmSample_st {
  const char *gpu;
  unsigned long long nanoseconds, step, counted, before[18], elapsed, between, active, after[125], link_cycles;
};

EXPORT nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t d, nvmlGpmSupport_t *out) {
  VERSION(NVML_GPM_SUPPORT_VERSION);
  ASK;
  out->isSupportedDevice = a.n[0];
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *out) {
  out->handle = calloc(1, sizeof *out->handle);
  return NVML_SUCCESS;
}

EXPORT nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) {
  free(sample.handle);
  return NVML_SUCCESS;
}

// The answer, if there is one, is what a step adds to the counts: "NANOSECONDS ELAPSED ACTIVE LINK_CYCLES".
// With the last, a step really lasts a tenth of a second, whatever its stamp says.
EXPORT nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t d, nvmlGpmSample_t sample) {
  ASK;
  unsigned long long now = step();
  *sample.handle = (struct nvmlGpmSample_st){
      .gpu = NAME(d),
      .step = now,
      .nanoseconds = now * a.n[0],
      .elapsed = now * a.n[1],
      .active = now * a.n[2],
      .link_cycles = now * (a.n[3] ? a.n[3] : a.n[0]),
      .counted = a.n[3] ? now * 100000000 : 0,
  };
  return NVML_SUCCESS;
}

// As with the real driver, two samples within one step give 0, or NaN for the memory, with success.
EXPORT nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *out) {
  VERSION(NVML_GPM_METRICS_GET_VERSION);
  const struct nvmlGpmSample_st *first = out->sample1.handle, *last = out->sample2.handle;
  for (nvmlGpmMetric_t *m = out->metrics; m < out->metrics + out->numMetrics; m++) {
    answer a = call(NVML_ERROR_NOT_SUPPORTED, "%s %s %u", __func__, last->gpu, m->metricId);
    m->nvmlReturn = a.code;
    m->value = atof(a.text);
    int is_memory = m->metricId == NVML_GPM_METRIC_DRAM_BW_UTIL;
    if (last->counted && (is_memory || m->metricId >= NVML_GPM_METRIC_PCIE_TX_PER_SEC)) {
      m->value *= (double)(last->counted - first->counted) / (double)(last->nanoseconds - first->nanoseconds);
      if (is_memory && m->value > 100) m->value = 100;
    }
    if (first->step == last->step) m->value = is_memory ? NAN : 0;
  }
  return NVML_SUCCESS;
}

// The answer is "PID PERCENT ...", for up to four processes.
EXPORT nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t d, nvmlProcessUtilizationSample_t *out,
                                                    unsigned *count, unsigned long long since) {
  ASK;
  if (!out) {
    *count = 4;
    return NVML_ERROR_INSUFFICIENT_SIZE;
  }
  for (*count = 0; *count < 4 && a.n[2 * *count]; ++*count)
    out[*count] =
        (nvmlProcessUtilizationSample_t){.pid = a.n[2 * *count], .timeStamp = since + 1, .smUtil = a.n[2 * *count + 1]};
  return *count ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

// list answers with "PID:BYTES ...", where PID may be FIRST-LAST. When the room is
// too small it owns up to just one more, as if the list grew between calls.
static nvmlReturn_t list(const char *name, const char *form, nvmlDevice_t d, unsigned *count, void *out,
                         size_t stride) {
  char exact[128];
  snprintf(exact, sizeof exact, "%s%s %s", name, form, NAME(d));
  exact_form = exact;
  CHECK("%s %s", name, NAME(d));
  unsigned found = 0;
  for (char *at = a.text; *at;) {
    nvmlProcessInfo_v2_t process = {.pid = strtoul(at, &at, 10), .gpuInstanceId = ~0u, .computeInstanceId = ~0u};
    unsigned last = *at == '-' ? strtoul(at + 1, &at, 10) : process.pid;
    process.usedGpuMemory = strtoull(at + 1, &at, 10);
    for (; process.pid <= last; process.pid++, found++) {
      if (found == *count) {
        ++*count;
        return NVML_ERROR_INSUFFICIENT_SIZE;
      }
      memcpy(memset((char *)out + found * stride, 0, stride), &process,
             stride < sizeof process ? stride : sizeof process);
    }
  }
  *count = found;
  return NVML_SUCCESS;
}

// Unless v3_entry_size says otherwise, the _v3 calls have the longer struct of some 535 drivers.
#define LIST(name, form, type, stride)                                     \
  EXPORT nvmlReturn_t name##form(nvmlDevice_t d, unsigned *n, type *out) { \
    return list(#name, #form, d, n, out, stride);                          \
  }
#define PROCESSES(name)                     \
  LIST(name, , nvmlProcessInfo_v1_t, 16)    \
  LIST(name, _v2, nvmlProcessInfo_v2_t, 24) \
  LIST(name, _v3, nvmlProcessInfo_t, setting("v3_entry_size") ?: 32)
PROCESSES(nvmlDeviceGetComputeRunningProcesses)
PROCESSES(nvmlDeviceGetGraphicsRunningProcesses)
PROCESSES(nvmlDeviceGetMPSComputeRunningProcesses)
