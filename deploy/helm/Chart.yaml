apiVersion: v2
name: cordon
description: Cordon's control plane and gateways, on your PostgreSQL and Redis
version: 0.1.0
appVersion: 0.1.0
