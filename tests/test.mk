# Unit tests (Check) and end-to-end tests (pytest).

PYTHON ?= /usr/bin/python3
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(filter-out tests/unit/test_%,$(wildcard tests/unit/*.c)))

$(BUILD)/tests/unit/%.o: CPPFLAGS += $(CHECK_CFLAGS)
$(UNIT_TESTS): %: %.o $(UNIT_SUPPORT) $(BUILD)/libpatchkern.a
	$(call SAY,LD) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(CHECK_LIBS) $(LIBS) -o $@

-include $(UNIT_TESTS:=.d) $(UNIT_SUPPORT:.o=.d)
