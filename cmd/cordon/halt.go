//go:build linux

package main

import "github.com/spf13/cobra"

func haltCommand() *cobra.Command { return &cobra.Command{Use: "halt", Hidden: true} }
