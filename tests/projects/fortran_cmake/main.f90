program main
  use cudafor
  use smoothing
  implicit none
  real, device :: a_d(64)
  real :: a(64)
  call smooth<<<1, dim3(8, 8, 1)>>>(a_d)
  a = a_d
  print '(i1, l2)', kind(a), a(12) == 0.1d0
end program
