quotarig_part(USES quotarig_base cereal::cereal)
