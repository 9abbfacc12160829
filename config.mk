# SPDX-License-Identifier: GPL-2.0
# What every Makefile of the tree shares.

TOP := $(patsubst %/,%,$(dir $(abspath $(lastword $(MAKEFILE_LIST)))))
BUILD ?= $(TOP)/build
RDMARING_VERSION := $(shell cat $(TOP)/VERSION)
RDMARING_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/rdmaring

PREFIX ?= /usr/local

MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:

ifeq ($(V),1)
Q :=
say :=
else
Q := @
say = $(if $(findstring s,$(firstword -$(MAKEFLAGS))),,@printf '  %-7s %s\n' $(1) $(@:$(TOP)/%=%))
endif
