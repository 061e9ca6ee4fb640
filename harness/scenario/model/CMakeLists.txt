quotarig_part(PUBLIC quotarig_base)
