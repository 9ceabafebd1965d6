//go:build linux

package main

import "github.com/spf13/cobra"

func repairCommand() *cobra.Command { return &cobra.Command{Use: "repair", Hidden: true} }
